//! A sample of every command, filled from a stream of choices, and holding only what a format can carry.
//!
//! The files in `tests/golden` hold what Java made of these samples, so the order of the choices is fixed.

use std::sync::Arc;

use bytes::Bytes;
use towline_message::*;
use towline_openwire::*;

/// Strings with each kind of character that modified UTF-8 treats apart.
const WORDS: [&str; 7] = ["a", "orders", "ID:h-1:2", "é", "x\0y", "日本", "🚢"];

/// Numbers on both sides of each width of a tight long.
const LONGS: [i64; 10] = [0, 1, 7, 0x8000, 0xFFFF, 0x1_0000, 0xFFFF_FFFF, 0x1_0000_0000, -1, i64::MIN];

pub(crate) fn format(version: u8, tight: bool, cache_slots: u16, stack_traces: bool) -> Format {
    Format { version, tight, cache_slots, stack_traces, max_frame_bytes: 1 << 20, ..Format::HANDSHAKE }
}

/// Every version, in both encodings, with and without the cache and stack traces.
pub(crate) fn formats(cache_slots: u16) -> impl Iterator<Item = Format> {
    let variants =
        move |version| (0..8).map(move |n| format(version, n & 1 > 0, (n >> 1 & 1) * cache_slots, n & 4 > 0));
    (1..=12).flat_map(variants)
}

/// The samples that a seed gives.
pub(crate) fn seeded(format: Format, seed: u64) -> Vec<Frame> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    let states = std::iter::successors(Some(seed), next).skip(1);
    chosen(format, &mut states.map(|state| (state >> 48) as u16))
}

/// The samples that the choices give. Once those run out, each choice is the simplest.
pub(crate) fn chosen(format: Format, choices: &mut dyn Iterator<Item = u16>) -> Vec<Frame> {
    let mut sampler = Sampler { format, choices, depth: 0 };
    let commands = sampler.commands();
    let framed = commands.into_iter().map(|command| match command {
        Command::Null(_) | Command::WireFormatInfo(_) => Frame::one_way(command),
        command => Frame { id: sampler.int(), response_required: sampler.flag(), command },
    });
    framed.collect()
}

struct Sampler<'a> {
    format: Format,
    choices: &'a mut dyn Iterator<Item = u16>,
    depth: usize,
}

impl Sampler<'_> {
    fn below(&mut self, count: usize) -> usize {
        usize::from(self.choices.next().unwrap_or(0)) % count
    }

    fn pick<T: Clone>(&mut self, values: &[T]) -> T {
        values[self.below(values.len())].clone()
    }

    fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    fn int(&mut self) -> i32 {
        self.pick(&[0, 1, 1000, -1, i32::MAX - 9, i32::MIN + 9]) + self.below(9) as i32
    }

    fn long(&mut self) -> i64 {
        self.pick(&LONGS)
    }

    fn text(&mut self) -> Text {
        self.pick(&WORDS).into()
    }

    fn bytes(&mut self) -> Bytes {
        (0..self.below(5)).map(|_| self.below(256) as u8).collect()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.below(4) > 0).then(|| make(self))
    }

    fn some<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(3)).map(|_| make(self)).collect()
    }

    fn since<T: Default>(&mut self, version: u8, make: impl FnOnce(&mut Self) -> T) -> T {
        if self.format.version >= version { make(self) } else { T::default() }
    }

    /// Makes what can hold its own kind, but only so deep.
    fn nested<T: Default>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let made = if self.depth < 3 { make(self) } else { T::default() };
        self.depth -= 1;
        made
    }

    fn string(&mut self) -> Option<Text> {
        self.maybe(Self::text)
    }

    fn path(&mut self) -> Vec<Text> {
        self.some(Self::text)
    }

    fn secret(&mut self) -> Option<Secret> {
        self.maybe(|_| Secret("hunter2".into()))
    }

    fn destination(&mut self) -> Destination {
        use DestinationKind::*;
        Destination { kind: self.pick(&[Queue, Topic, TempQueue, TempTopic]), name: self.text() }
    }

    fn place(&mut self) -> Option<Destination> {
        self.maybe(Self::destination)
    }

    fn broker(&mut self) -> Option<BrokerId> {
        self.maybe(|s| BrokerId { value: s.text() })
    }

    // Ids come from a small set, so that the cache has hits as well as misses.
    fn connection(&mut self) -> ConnectionId {
        ConnectionId { value: self.pick(&WORDS[2..4]).into() }
    }

    fn session(&mut self) -> SessionId {
        SessionId { connection: self.connection().value, value: self.pick(&[3, -1]) }
    }

    fn consumer(&mut self) -> ConsumerId {
        let SessionId { connection, value: session } = self.session();
        ConsumerId { connection, session, value: self.pick(&[1, 70_000]) }
    }

    fn producer(&mut self) -> ProducerId {
        let ConsumerId { connection, session, value } = self.consumer();
        ProducerId { connection, session, value }
    }

    fn object_id(&mut self) -> ObjectId {
        match self.below(4) {
            0 => self.connection().into(),
            1 => self.session().into(),
            2 => self.consumer().into(),
            _ => self.producer().into(),
        }
    }

    fn message_id(&mut self) -> MessageId {
        MessageId { producer: self.producer(), sequence: self.long(), text: self.since(10, Self::string) }
    }

    fn transaction(&mut self) -> TransactionId {
        if self.flag() {
            return LocalTransactionId { value: self.long(), connection_id: self.connection() }.into();
        }
        let (global_transaction_id, branch_qualifier) = (self.bytes(), self.bytes());
        Arc::new(XaTransactionId { format_id: self.int(), global_transaction_id, branch_qualifier }).into()
    }

    fn exception(&mut self) -> Exception {
        let kind = self.pick(&[ExceptionKind::Security, ExceptionKind::InvalidSelector, ExceptionKind::Xa]);
        // Some of Java's older marshallers cannot write a null message.
        let message = if self.format.version < 12 { Some(self.text()) } else { self.string() };
        let mut exception = Exception { class: kind.class().into(), message, ..Exception::default() };
        if self.format.stack_traces {
            exception.stack_trace = self.some(|s| StackFrame {
                class: Some(s.text()),
                method: Some(s.text()),
                file: s.string(),
                line: s.int(),
            });
            exception.cause = self.nested(|s| s.maybe(|s| Box::new(s.exception())));
        }
        exception
    }

    fn filter(&mut self) -> NetworkBridgeFilter {
        let message_ttl = self.int();
        let consumer_ttl = if self.format.version >= 10 { self.int() } else { message_ttl };
        NetworkBridgeFilter { network_broker_id: self.broker(), message_ttl, consumer_ttl }
    }

    fn data(&mut self) -> DataStructure {
        match self.below(10) {
            0 => self.destination().into(),
            1 => self.broker().unwrap_or_default().into(),
            2 => self.message_id().into(),
            3 => self.filter().into(),
            4 => self.object_id().into(),
            5 => self.transaction().into(),
            6 => self.subscription_info().into(),
            7 => DataStructure::command(self.destination_info()),
            8 => DataStructure::command(self.consumer_info()),
            _ => DataStructure::command(self.envelope(BodyKind::Text)),
        }
    }

    fn envelope(&mut self, kind: BodyKind) -> Envelope {
        let message = Message {
            id: self.message_id(),
            destination: self.destination(),
            original_destination: self.place(),
            persistent: self.flag(),
            priority: self.below(10) as u8,
            timestamp: self.long(),
            expiration: self.long(),
            arrival: self.since(3, Self::long),
            correlation_id: self.string(),
            reply_to: self.place(),
            jms_type: self.string(),
            group_id: self.string(),
            group_sequence: self.int(),
            user_id: self.string(),
            broker_path: self.path(),
            properties: Properties::from_encoded(self.maybe(Self::bytes)),
            body: Body { kind, compressed: self.flag(), content: self.maybe(Self::bytes) },
        };
        Envelope {
            producer_id: self.maybe(Self::producer),
            transaction_id: self.maybe(Self::transaction),
            original_transaction_id: self.maybe(Self::transaction),
            broker_sequence: self.long(),
            redelivery_counter: self.int(),
            broker_out_time: self.since(3, Self::long),
            first_in_group: self.since(10, Self::flag),
            data_structure: self.nested(|s| s.flag().then(|| Arc::new(s.data()))),
            target_consumer_id: self.maybe(Self::consumer),
            received_by_bridge: self.flag(),
            droppable: self.since(2, Self::flag),
            cluster: self.since(3, Self::path),
            ..Envelope::new(Arc::new(message))
        }
    }

    fn subscription_info(&mut self) -> SubscriptionInfo {
        SubscriptionInfo {
            client_id: self.string(),
            destination: self.place(),
            selector: self.string(),
            subscription_name: self.string(),
            // Java writes `destination` in place of a null here.
            subscribed_destination: self.since(3, |s| Some(s.destination())),
            no_local: self.since(11, Self::flag),
        }
    }

    fn destination_info(&mut self) -> DestinationInfo {
        DestinationInfo {
            connection_id: self.maybe(Self::connection),
            destination: self.destination(),
            operation: self.pick(&[DestinationOperation::Add, DestinationOperation::Remove]),
            timeout: self.long(),
            broker_path: self.path(),
        }
    }

    fn consumer_info(&mut self) -> ConsumerInfo {
        ConsumerInfo {
            consumer_id: self.consumer(),
            browser: self.flag(),
            destination: self.destination(),
            prefetch_size: self.int(),
            maximum_pending_message_limit: self.int(),
            dispatch_async: self.flag(),
            selector: self.string(),
            client_id: self.since(10, Self::string),
            subscription_name: self.string(),
            no_local: self.flag(),
            exclusive: self.flag(),
            retroactive: self.flag(),
            priority: self.pick(&[0, 10, -5]),
            broker_path: self.path(),
            additional_predicate: self.maybe(Self::filter),
            network_subscription: self.flag(),
            optimized_acknowledge: self.flag(),
            no_range_acks: self.flag(),
            network_consumer_path: self.since(4, |s| s.some(Self::consumer)),
        }
    }

    fn broker_info(&mut self) -> BrokerInfo {
        BrokerInfo {
            broker_id: self.broker(),
            broker_url: self.string(),
            peer_broker_infos: self.nested(|s| s.some(Self::broker_info)),
            broker_name: self.string(),
            slave_broker: self.flag(),
            master_broker: self.flag(),
            fault_tolerant_configuration: self.flag(),
            duplex_connection: self.since(2, Self::flag),
            network_connection: self.since(2, Self::flag),
            connection_id: self.since(2, Self::long),
            broker_upload_url: self.since(3, Self::string),
            network_properties: self.since(3, Self::secret),
        }
    }

    fn commands(&mut self) -> Vec<Command> {
        let mut commands = self.connection_commands();
        commands.extend(self.session_commands());
        commands.extend(self.consumer_commands());
        commands.extend(self.responses());
        for kind in [BodyKind::Empty, BodyKind::Bytes, BodyKind::Map, BodyKind::Object, BodyKind::Stream] {
            commands.push(self.envelope(kind).into());
        }
        commands.extend(self.newer_commands());
        commands
    }

    fn connection_commands(&mut self) -> Vec<Command> {
        let connection_info = ConnectionInfo {
            connection_id: self.connection(),
            client_id: self.string(),
            password: self.secret(),
            user_name: self.string(),
            broker_path: self.path(),
            broker_master_connector: self.flag(),
            manageable: self.flag(),
            client_master: !self.since(2, Self::flag),
            fault_tolerant: self.since(6, Self::flag),
            failover_reconnect: self.since(6, Self::flag),
            client_ip: self.since(8, Self::string),
        };
        let control = ConnectionControl {
            close: self.flag(),
            exit: self.flag(),
            fault_tolerant: self.flag(),
            resume: self.flag(),
            suspend: self.flag(),
            connected_brokers: self.since(6, Self::string),
            reconnect_to: self.since(6, Self::string),
            rebalance_connection: self.since(6, Self::flag),
            token: self.since(8, |s| s.maybe(Self::bytes)),
        };
        vec![
            WireFormatInfo { version: self.int(), properties: Properties::from_encoded(self.maybe(Self::bytes)) }
                .into(),
            self.broker_info().into(),
            connection_info.into(),
            control.into(),
            ConnectionError { exception: self.exception(), connection_id: self.maybe(Self::connection) }.into(),
            ControlCommand { command: self.string() }.into(),
            Null {}.into(),
            FlushCommand {}.into(),
            KeepAliveInfo {}.into(),
            ShutdownInfo {}.into(),
        ]
    }

    fn session_commands(&mut self) -> Vec<Command> {
        use TransactionOperation::*;
        let producer_info = ProducerInfo {
            producer_id: self.producer(),
            destination: self.place(),
            broker_path: self.path(),
            dispatch_async: self.since(2, Self::flag),
            window_size: self.since(3, Self::int),
        };
        let transaction_info = TransactionInfo {
            connection_id: self.connection(),
            transaction_id: self.maybe(Self::transaction),
            operation: self.pick(&[Begin, Prepare, CommitOnePhase, CommitTwoPhase, Rollback, Recover, Forget, End]),
        };
        let last_delivered_sequence_id = if self.format.version >= 5 { self.long() } else { -2 };
        vec![
            SessionInfo { session_id: self.session() }.into(),
            producer_info.into(),
            self.destination_info().into(),
            transaction_info.into(),
            RemoveInfo { object_id: self.object_id(), last_delivered_sequence_id }.into(),
        ]
    }

    fn consumer_commands(&mut self) -> Vec<Command> {
        use AckKind::*;
        let control = ConsumerControl {
            destination: self.since(6, Self::place),
            close: self.flag(),
            consumer_id: self.consumer(),
            prefetch: self.int(),
            flush: self.since(2, Self::flag),
            start: self.since(2, Self::flag),
            stop: self.since(2, Self::flag),
        };
        let dispatch = MessageDispatch {
            consumer_id: self.consumer(),
            destination: self.place(),
            message: self.maybe(|s| s.envelope(BodyKind::Text)),
            redelivery_counter: self.int(),
        };
        let notification = MessageDispatchNotification {
            consumer_id: self.maybe(Self::consumer),
            destination: self.place(),
            delivery_sequence_id: self.long(),
            message_id: self.maybe(Self::message_id),
        };
        let ack = MessageAck {
            destination: self.place(),
            transaction_id: self.maybe(Self::transaction),
            consumer_id: self.consumer(),
            kind: self.pick(&[Delivered, Poison, Standard, Redelivered, Individual, Unmatched, Expired]),
            first_message_id: self.maybe(Self::message_id),
            last_message_id: self.maybe(Self::message_id),
            message_count: self.int(),
            poison_cause: self.since(7, |s| s.maybe(|s| Box::new(s.exception()))),
        };
        let unsubscribe = RemoveSubscriptionInfo {
            connection_id: self.maybe(Self::connection),
            subscription_name: self.string(),
            client_id: self.string(),
        };
        let info = self.consumer_info();
        vec![info.into(), control.into(), dispatch.into(), notification.into(), ack.into(), unsubscribe.into()]
    }

    fn responses(&mut self) -> Vec<Command> {
        vec![
            Response { correlation_id: self.int() }.into(),
            ExceptionResponse { correlation_id: self.int(), exception: self.exception() }.into(),
            DataResponse { correlation_id: self.int(), data: self.maybe(Self::data) }.into(),
            DataArrayResponse { correlation_id: self.int(), data: self.some(Self::data) }.into(),
            IntegerResponse { correlation_id: self.int(), result: self.int() }.into(),
        ]
    }

    fn newer_commands(&mut self) -> Vec<Command> {
        let pull = MessagePull {
            consumer_id: self.consumer(),
            destination: self.place(),
            timeout: self.long(),
            correlation_id: self.since(3, Self::string),
            message_id: self.since(3, |s| s.maybe(Self::message_id)),
        };
        let blob = Blob { url: self.string(), mime_type: Some(self.text()), deleted_by_broker: self.flag() };
        let subscriptions = BrokerSubscriptionInfo {
            broker_id: self.broker(),
            broker_name: self.string(),
            subscription_infos: self.some(Self::consumer_info),
        };
        let commands = [
            (2, pull.into()),
            (3, ProducerAck { producer_id: self.producer(), size: self.int() }.into()),
            (3, self.envelope(BodyKind::Blob(Box::new(blob))).into()),
            (12, subscriptions.into()),
        ];
        commands.into_iter().filter(|(since, _)| self.format.version >= *since).map(|(_, command)| command).collect()
    }
}
