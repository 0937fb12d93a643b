//! The `jms.` options of a URL, which set up a Java connection factory.

use std::time::Duration;

use towline_message::Text;
use towline_openwire::Secret;
use towline_transport::{Options, UriError};

use super::{RedeliveryPolicy, Settings};

/// The options that have nothing to act on here, each group with its reason.
const IGNORED: &[(&str, &[&str])] = &[
    ("every send is pipelined and confirmed", &["useAsyncSend", "alwaysSyncSend", "copyMessageOnSend"]),
    (
        "acknowledgements are always sent at once, in ranges",
        &[
            "sendAcksAsync",
            "optimizeAcknowledge",
            "optimizeAcknowledgeTimeOut",
            "optimizedAckScheduledAckInterval",
            "transactedIndividualAck",
            "prefetchPolicy.optimizeDurableTopicPrefetch",
        ],
    ),
    ("a transaction that consumed before a failover always fails", &["consumerFailoverRedeliveryWaitPeriod"]),
    ("`jms.auditDepth` covers all producers together", &["auditMaximumProducerNumber"]),
    ("messages are delivered in the broker's order", &["messagePrioritySupported"]),
    ("no advisories are needed", &["watchTopicAdvisories"]),
    ("a body may always inflate to 256 MiB", &["maxInflatedDataSizeRatio"]),
    ("objects are never deserialised", &["trustAllPackages", "trustedPackages", "objectMessageSerializationDefered"]),
    (
        "it concerns only the Java client",
        &[
            "alwaysSessionAsync",
            "optimizedMessageDispatch",
            "useDedicatedTaskRunner",
            "useVirtualThreadTaskRunner",
            "maxThreadPoolSize",
            "statsEnabled",
            "nestedMapAndListEnabled",
            "strictCompliance",
            "warnAboutUnstartedConnectionTimeout",
            "clientIDPrefix",
            "connectionIDPrefix",
            "rmIdFromConnectionId",
        ],
    ),
];

const BLOB_OPTIONS: [&str; 4] = ["uploadUrl", "defaultUploadUrl", "brokerUploadUrl", "bufferSize"];

pub(super) fn apply(options: &mut Options, settings: &mut Settings) -> Result<(), UriError> {
    let mut text = |name| options.text(name).map(Text::from);
    settings.user = settings.user.take().or(text("jms.userName"));
    settings.password = settings.password.take().or(text("jms.password").map(Secret));
    settings.client_id = settings.client_id.take().or(text("jms.clientID"));

    for (name, timeout) in [
        ("jms.requestTimeout", &mut settings.call_timeout),
        ("jms.sendTimeout", &mut settings.send_timeout),
        ("jms.connectResponseTimeout", &mut settings.connect_timeout),
        ("jms.closeTimeout", &mut settings.close_timeout),
    ] {
        // Zero is Java's "none". Here every call has a deadline, so the default stays.
        set(timeout, options.millis(name)?.filter(|time| !time.is_zero()));
    }
    set(&mut settings.max_in_flight_bytes, options.number("jms.producerWindowSize")?.filter(|&bytes| bytes > 0));
    set(&mut settings.compresses, options.flag("jms.useCompression")?);
    set(&mut settings.stamps_time, options.flag("jms.disableTimeStampsByDefault")?.map(|disabled| !disabled));
    set(&mut settings.exclusive, options.flag("jms.exclusiveConsumer")?);
    set(&mut settings.retroactive, options.flag("jms.useRetroactiveConsumer")?);
    set(&mut settings.dispatch_async, options.flag("jms.dispatchAsync")?);
    set(&mut settings.drops_expired, options.flag("jms.consumerExpiryCheckEnabled")?);
    set(&mut settings.audit_depth, options.number("jms.auditDepth")?);
    if options.flag("jms.checkForDuplicates")? == Some(false) {
        settings.audit_depth = 0;
    }

    let all = options.number("jms.prefetchPolicy.all")?;
    for (name, prefetch) in [
        ("jms.prefetchPolicy.queuePrefetch", &mut settings.queue_prefetch),
        ("jms.prefetchPolicy.topicPrefetch", &mut settings.topic_prefetch),
        ("jms.prefetchPolicy.durableTopicPrefetch", &mut settings.durable_prefetch),
        ("jms.prefetchPolicy.queueBrowserPrefetch", &mut settings.browser_prefetch),
    ] {
        set(prefetch, options.number(name)?.or(all));
    }
    set(&mut settings.max_pending, options.number("jms.prefetchPolicy.maximumPendingMessageLimit")?);
    apply_redelivery(options, &mut settings.redelivery)?;

    for (why, names) in IGNORED {
        names.iter().for_each(|name| options.ignore(&format!("jms.{name}"), why));
    }
    let why = "the payloads of blob messages are never uploaded or fetched";
    BLOB_OPTIONS.iter().try_for_each(|name| options.refuse(&format!("jms.blobTransferPolicy.{name}"), why))
}

fn apply_redelivery(options: &mut Options, policy: &mut RedeliveryPolicy) -> Result<(), UriError> {
    const JAVAS_MULTIPLIER: f64 = 5.0;
    const JAVAS_JITTER_PERCENT: f64 = 15.0;
    const JAVAS_DELAY: Duration = Duration::from_secs(1);
    let name = |name| format!("jms.redeliveryPolicy.{name}");

    let limit = options.number::<i32>(&name("maximumRedeliveries"))?;
    set(&mut policy.max_redeliveries, limit.map(|limit| limit.try_into().ok()));
    let (first, steady) = (options.millis(&name("initialRedeliveryDelay"))?, options.millis(&name("redeliveryDelay"))?);
    set(&mut policy.first_delay, first);
    policy.steady_delay = steady.or(first.map(|_| JAVAS_DELAY));
    let max_delay = options.millis(&name("maximumRedeliveryDelay"))?;
    set(&mut policy.max_delay, max_delay.map(|time| if time.is_zero() { Duration::MAX } else { time }));

    let multiplier = options.number(&name("backOffMultiplier"))?.unwrap_or(JAVAS_MULTIPLIER);
    let backs_off = options.flag(&name("useExponentialBackOff"))?;
    set(&mut policy.multiplier, backs_off.map(|is_on| if is_on { multiplier } else { 1.0 }));
    let percent = options.number(&name("collisionAvoidancePercent"))?.unwrap_or(JAVAS_JITTER_PERCENT);
    let jitters = options.flag(&name("useCollisionAvoidance"))?;
    set(&mut policy.jitter, jitters.map(|is_on| if is_on { percent / 100.0 } else { 0.0 }));
    set(&mut policy.checks_arrivals, options.flag(&name("preDispatchCheck"))?);
    set(&mut policy.keeps_order, options.flag("jms.nonBlockingRedelivery")?.map(|is_on| !is_on));
    Ok(())
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

#[cfg(test)]
mod tests {
    use towline_transport::Uri;

    use super::*;

    fn applied(query: &str, mut settings: Settings) -> (Settings, Vec<String>) {
        let mut uri: Uri = format!("tcp://broker:61616?{query}").parse().unwrap();
        apply(uri.options(), &mut settings).unwrap();
        (settings, uri.options().finish().unwrap())
    }

    #[test]
    fn the_url_replaces_all_but_the_login() {
        let built = Settings { user: Some("built".into()), ..Settings::default() };
        let query = "jms.userName=url&jms.clientID=shop&jms.sendTimeout=250&jms.requestTimeout=0\
                     &jms.prefetchPolicy.queuePrefetch=1&jms.prefetchPolicy.all=7&jms.useAsyncSend=true";
        let (settings, warnings) = applied(query, built);
        assert_eq!((settings.user, settings.client_id), (Some("built".into()), Some("shop".into())));
        assert_eq!((settings.send_timeout.as_millis(), settings.call_timeout.as_secs()), (250, 30));
        assert_eq!((settings.queue_prefetch, settings.topic_prefetch), (1, 7));
        assert_eq!(warnings, ["`jms.useAsyncSend` has no effect: every send is pipelined and confirmed"]);
    }

    #[test]
    fn redelivery_reads_as_in_java() {
        let options = ["maximumRedeliveries=-1", "useExponentialBackOff=true", "initialRedeliveryDelay=10"];
        let query = options.map(|option| format!("jms.redeliveryPolicy.{option}")).join("&");
        let policy = applied(&query, Settings::default()).0.redelivery;
        let delays = [1, 2, 3].map(|number| policy.delay_before(number, &mut fastrand::Rng::new()).as_millis());
        assert_eq!((policy.max_redeliveries, delays), (None, [10, 50, 250]));
    }
}
