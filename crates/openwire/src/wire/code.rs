use super::or_else;

macro_rules! codes {
    ($($name:ident = $byte:literal $([since $version:literal])?,)*) => {
        /// The byte that says which type follows.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Code {
            $($name = $byte,)*
        }

        impl Code {
            pub(crate) fn from_byte(byte: u8) -> Option<Self> {
                match byte {
                    $($byte => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            pub(crate) fn first_version(self) -> u8 {
                match self {
                    $(Self::$name => or_else!($($version)?; 1),)*
                }
            }
        }
    };
}

// The types of ActiveMQ's journal, of its discovery agents and of UDP never cross a TCP connection, and are left out.
codes! {
    Null = 0,
    WireFormatInfo = 1,
    BrokerInfo = 2,
    ConnectionInfo = 3,
    SessionInfo = 4,
    ConsumerInfo = 5,
    ProducerInfo = 6,
    TransactionInfo = 7,
    DestinationInfo = 8,
    RemoveSubscriptionInfo = 9,
    KeepAliveInfo = 10,
    ShutdownInfo = 11,
    RemoveInfo = 12,
    ControlCommand = 14,
    FlushCommand = 15,
    ConnectionError = 16,
    ConsumerControl = 17,
    ConnectionControl = 18,
    ProducerAck = 19 [since 3],
    MessagePull = 20 [since 2],
    MessageDispatch = 21,
    MessageAck = 22,
    Message = 23,
    BytesMessage = 24,
    MapMessage = 25,
    ObjectMessage = 26,
    StreamMessage = 27,
    TextMessage = 28,
    BlobMessage = 29 [since 3],
    Response = 30,
    ExceptionResponse = 31,
    DataResponse = 32,
    DataArrayResponse = 33,
    IntegerResponse = 34,
    SubscriptionInfo = 55,
    MessageDispatchNotification = 90,
    NetworkBridgeFilter = 91,
    BrokerSubscriptionInfo = 92 [since 12],
    Queue = 100,
    Topic = 101,
    TempQueue = 102,
    TempTopic = 103,
    MessageId = 110,
    LocalTransactionId = 111,
    XaTransactionId = 112,
    ConnectionId = 120,
    SessionId = 121,
    ConsumerId = 122,
    ProducerId = 123,
    BrokerId = 124,
}

impl Code {
    pub(crate) fn is_message(self) -> bool {
        (Self::Message as u8..=Self::BlobMessage as u8).contains(&(self as u8))
    }

    /// Whether the fields begin with a command id and the response flag.
    pub(crate) fn has_header(self) -> bool {
        (Self::BrokerInfo as u8..=Self::IntegerResponse as u8).contains(&(self as u8))
            || matches!(self, Self::MessageDispatchNotification | Self::BrokerSubscriptionInfo)
    }

    /// Whether, nested in a tight frame, the type spends a bit on a pre-marshalled form that no peer writes.
    pub(crate) fn has_marshalled_bit(self) -> bool {
        self.is_message() || self == Self::WireFormatInfo
    }
}
