use towline_broker::Subscribe;

/// What ActiveMQ gives such a consumer, unless its application asks for something else.
pub(crate) fn default_prefetch(request: &Subscribe) -> u32 {
    match request.destination.kind.is_queue() {
        true if request.browser => 500,
        true => 1000,
        false if request.durable_name.is_some() => 100,
        false => i16::MAX as u32,
    }
}
