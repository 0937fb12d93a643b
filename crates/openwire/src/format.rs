//! The handshake: what each side offers, and the format that follows from both offers.

use std::time::Duration;

use towline_message::{Text, Value, ValueError};

use crate::WireFormatInfo;

const NEWEST_VERSION: u8 = 12;

/// Java's table when the smaller `CacheSize` is 0.
const UNSTATED_CACHE_SLOTS: u16 = 16383;

/// Java keeps 100 slots free: it caches nothing in a table of 100, and loops for ever in a smaller one.
const MIN_OFFERED_CACHE_SLOTS: u16 = 101;

/// A slot's number is a signed short.
const MAX_CACHE_SLOTS: u16 = i16::MAX as u16;

/// A frame's size is a signed int.
const MAX_FRAME_BYTES: usize = i32::MAX as usize;

mod key {
    pub(super) const CACHE: &str = "CacheEnabled";
    pub(super) const CACHE_SIZE: &str = "CacheSize";
    // Misspelt by every peer.
    pub(super) const INITIAL_DELAY: &str = "MaxInactivityDurationInitalDelay";
    pub(super) const MAX_FRAME_SIZE: &str = "MaxFrameSize";
    pub(super) const MAX_INACTIVITY: &str = "MaxInactivityDuration";
    pub(super) const PROVIDER_NAME: &str = "ProviderName";
    pub(super) const PROVIDER_VERSION: &str = "ProviderVersion";
    pub(super) const SIZE_PREFIX_DISABLED: &str = "SizePrefixDisabled";
    pub(super) const STACK_TRACES: &str = "StackTraceEnabled";
    pub(super) const TCP_NO_DELAY: &str = "TcpNoDelayEnabled";
    pub(super) const TIGHT: &str = "TightEncodingEnabled";
}

/// What one side offers in its [`WireFormatInfo`]. Frames always keep their size prefix, whatever the peer offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The newest version that it speaks. Ours is kept between 1 and 12.
    pub version: u8,
    /// Whether it takes the tight encoding.
    pub tight: bool,
    /// The slots of its cache, or none to turn the cache off; 0 stands for 16383. Ours is otherwise kept between 101,
    /// the least that works in Java, and 32767.
    pub cache_size: Option<u16>,
    /// Whether it takes stack traces and causes with exceptions.
    pub stack_traces: bool,
    /// Whether it wants `TCP_NODELAY`.
    pub tcp_no_delay: bool,
    /// The largest frame that it takes, not counting the prefix; none or 0 if it states no limit.
    pub max_frame_bytes: Option<usize>,
    /// The silence after which it takes the peer for dead; zero for never.
    pub max_inactivity: Duration,
    /// How long after the handshake it starts to watch for silence.
    pub initial_delay: Duration,
    /// The name of its software.
    pub provider_name: Option<Text>,
    /// The version of its software.
    pub provider_version: Option<Text>,
}

/// The Java client's defaults, with a frame limit of 100 MiB and Towline's name.
impl Default for Options {
    fn default() -> Self {
        Self {
            version: NEWEST_VERSION,
            tight: true,
            cache_size: Some(1024),
            stack_traces: true,
            tcp_no_delay: true,
            max_frame_bytes: Some(100 << 20),
            max_inactivity: Duration::from_secs(30),
            initial_delay: Duration::from_secs(10),
            provider_name: Some("Towline".into()),
            provider_version: Some(env!("CARGO_PKG_VERSION").into()),
        }
    }
}

impl Options {
    /// The format that both sides switch to once we have offered `self` and the peer `theirs`.
    pub fn negotiate(&self, theirs: &Self) -> Format {
        let frame_limits = [self.max_frame_bytes, theirs.max_frame_bytes].into_iter().flatten();
        Format {
            version: self.offered_version().min(theirs.version),
            tight: self.tight && theirs.tight,
            cache_slots: match self.offered_cache_size().min(theirs.cache_size) {
                None => 0,
                Some(0) => UNSTATED_CACHE_SLOTS,
                Some(slots) => slots,
            },
            stack_traces: self.stack_traces && theirs.stack_traces,
            tcp_no_delay: self.tcp_no_delay && theirs.tcp_no_delay,
            max_frame_bytes: frame_limits.filter(|&bytes| bytes > 0).fold(MAX_FRAME_BYTES, usize::min),
            max_inactivity: Some(self.max_inactivity.min(theirs.max_inactivity)).filter(|time| time.as_millis() > 0),
            initial_delay: self.initial_delay.min(theirs.initial_delay),
        }
    }

    fn offered_version(&self) -> u8 {
        self.version.clamp(1, NEWEST_VERSION)
    }

    fn offered_cache_size(&self) -> Option<u16> {
        self.cache_size.map(|slots| if slots == 0 { 0 } else { slots.clamp(MIN_OFFERED_CACHE_SLOTS, MAX_CACHE_SLOTS) })
    }
}

impl From<&Options> for WireFormatInfo {
    fn from(options: &Options) -> Self {
        // Java casts each value, so an int and a long are not interchangeable.
        let long = |number: u128| Value::Long(number.try_into().unwrap_or(i64::MAX));
        let settings = [
            (key::TIGHT, Value::Bool(options.tight)),
            (key::CACHE, Value::Bool(options.cache_size.is_some())),
            (key::CACHE_SIZE, Value::Int(options.offered_cache_size().unwrap_or(0).into())),
            (key::STACK_TRACES, Value::Bool(options.stack_traces)),
            (key::TCP_NO_DELAY, Value::Bool(options.tcp_no_delay)),
            (key::SIZE_PREFIX_DISABLED, Value::Bool(false)),
            (key::MAX_INACTIVITY, long(options.max_inactivity.as_millis())),
            (key::INITIAL_DELAY, long(options.initial_delay.as_millis())),
        ];
        let limit = options.max_frame_bytes.map(|bytes| (key::MAX_FRAME_SIZE, long(bytes as u128)));
        let provider =
            [(key::PROVIDER_NAME, &options.provider_name), (key::PROVIDER_VERSION, &options.provider_version)]
                .into_iter()
                .filter_map(|(key, text)| Some((key, Value::String(text.as_deref()?.into()))));
        let properties = settings.into_iter().chain(limit).chain(provider).collect();
        Self { version: options.offered_version().into(), properties }
    }
}

/// As in Java, an option that is absent is off or 0, and an unknown one is passed over.
impl TryFrom<&WireFormatInfo> for Options {
    type Error = OptionsError;

    fn try_from(info: &WireFormatInfo) -> Result<Self, OptionsError> {
        if info.version < 1 {
            return Err(OptionsError::Version(info.version));
        }
        info.properties.iter().try_for_each(|entry| entry.map(drop))?;

        let is_on = |key| info.properties.get(key) == Some(Value::Bool(true));
        let text = |key| match info.properties.get(key) {
            Some(Value::String(text)) => Some(Text::from(&*text)),
            _ => None,
        };
        let number = |key| match info.properties.get(key) {
            None | Some(Value::Null) => Ok(0),
            Some(Value::Int(int)) => Ok(int.into()),
            Some(Value::Long(long)) => Ok(long),
            Some(_) => Err(OptionsError::NotANumber(key)),
        };
        let duration = |key| number(key).map(|millis| Duration::from_millis(millis.try_into().unwrap_or(0)));
        let cache_size = || match number(key::CACHE_SIZE)? {
            slots @ ..0 => Err(OptionsError::CacheSize(slots)),
            slots => Ok(slots.min(MAX_CACHE_SLOTS.into()) as u16),
        };
        Ok(Self {
            version: info.version.try_into().unwrap_or(u8::MAX),
            tight: is_on(key::TIGHT),
            cache_size: is_on(key::CACHE).then(cache_size).transpose()?,
            stack_traces: is_on(key::STACK_TRACES),
            tcp_no_delay: is_on(key::TCP_NO_DELAY),
            max_frame_bytes: number(key::MAX_FRAME_SIZE)?.try_into().ok().filter(|&bytes| bytes > 0),
            max_inactivity: duration(key::MAX_INACTIVITY)?,
            initial_delay: duration(key::INITIAL_DELAY)?,
            provider_name: text(key::PROVIDER_NAME),
            provider_version: text(key::PROVIDER_VERSION),
        })
    }
}

/// Why a peer's [`WireFormatInfo`] is no offer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum OptionsError {
    #[error("there is no OpenWire version {0}")]
    Version(i32),
    #[error("the handshake's options are malformed: {0}")]
    Malformed(#[from] ValueError),
    #[error("the handshake's {0} is not a whole number")]
    NotANumber(&'static str),
    #[error("the handshake's CacheSize {0} is negative")]
    CacheSize(i64),
}

/// How the frames of one connection are written, in both directions, and how often they must come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// From 1 to 12.
    pub version: u8,
    /// Whether flags are packed into a bit stream, and longs shortened.
    pub tight: bool,
    /// The slots of each direction's cache; 0 if there is none.
    pub cache_slots: u16,
    /// Whether exceptions carry stack traces and causes.
    pub stack_traces: bool,
    /// Whether both sides want `TCP_NODELAY`.
    pub tcp_no_delay: bool,
    /// The largest frame, not counting its prefix.
    pub max_frame_bytes: usize,
    /// The silence after which the peer is taken for dead, if any.
    pub max_inactivity: Option<Duration>,
    /// How long after the handshake the watch for silence starts.
    pub initial_delay: Duration,
}

impl Format {
    /// The format of each side's first frame. Its limit is twice the 64 options of 512 bytes that Java takes.
    pub const HANDSHAKE: Self = Self {
        version: 1,
        tight: false,
        cache_slots: 0,
        stack_traces: false,
        tcp_no_delay: false,
        max_frame_bytes: 64 << 10,
        max_inactivity: None,
        initial_delay: Duration::ZERO,
    };

    /// How long we may stay silent before we send a keep-alive: a third of what the peer tolerates.
    pub fn keep_alive_period(&self) -> Option<Duration> {
        self.max_inactivity.map(|time| if time > Duration::from_millis(3) { time / 3 } else { time })
    }
}
