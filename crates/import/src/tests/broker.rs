//! Listeners, stores, policies and forwarding.

use super::{LISTENER, Outcome, broker, import};

fn listeners(uris: &[&str]) -> Outcome {
    let connectors = String::from_iter(uris.iter().map(|uri| format!("<transportConnector uri='{uri}'/>")));
    import(&format!("<broker><transportConnectors>{connectors}</transportConnectors></broker>"))
}

fn policy_map(entries: &str) -> String {
    format!("<destinationPolicy><policyMap><policyEntries>{entries}</policyEntries></policyMap></destinationPolicy>")
}

fn policies(entries: &str) -> Outcome {
    broker("", &policy_map(entries))
}

fn redelivery_plugin(entries: &str) -> String {
    format!(
        "<plugins><redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>{entries}\
         </redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin></plugins>"
    )
}

#[test]
fn listeners_keep_their_addresses_and_share_their_limits() {
    listeners(&[
        "nio://0.0.0.0:1?maximumConnections=10&amp;wireFormat.maxFrameSize=1048576",
        "stomp+nio://[::1]:2/?maximumConnections=5&amp;wireFormat.maxFrameSize=2097152",
        "mqtt://0.0.0.0:3",
    ])
    .gives("openwire = ['0.0.0.0:1']\nstomp = ['[::1]:2']\nallow-anonymous = true")
    .gives("limits = { max-connections = 15, max-frame-size = '2MiB' }")
    .says("unsupported <transportConnector>: Towline does not speak mqtt");
    listeners(&["stomp://localhost:1?wireFormat.maxDataLength=9"])
        .says("unsupported <transportConnector> option wireFormat.maxDataLength");
    listeners(&["tcp://localhost:1?maximumConnections=10", "tcp://127.0.0.1:2", "ws://0.0.0.0:3"])
        .lacks("allow-anonymous")
        .lacks("max-connections")
        .says("unsupported <transportConnector> option maximumConnections");
    listeners(&["amqp://0.0.0.0:1", "auto://0.0.0.0:2?auto.protocols=mqtt"]).refuses("for OpenWire or STOMP");
}

#[test]
fn sizes_count_in_powers_of_1024() {
    let usage = "<systemUsage><systemUsage><memoryUsage><memoryUsage limit='1536 K'/></memoryUsage>\
        <storeUsage><storeUsage limit='100gb'/></storeUsage></systemUsage></systemUsage>";
    broker("", usage).gives("memory-limit = '1536KiB'\nstore-limit = '100GiB'");
    broker("", &usage.replace("100gb", "1.5 gb")).refuses("<storeUsage limit>");
}

#[test]
fn a_postgresql_data_source_becomes_the_store() {
    let with = |url: &str| {
        import(&format!(
            "<beans><broker>{LISTENER}<persistenceAdapter><jdbcPersistenceAdapter dataSource='#db'/>\
             </persistenceAdapter></broker><bean id='db' class='Pool'><property name='url' value='{url}'/>\
             <property name='username' value='mq'/><property name='password' value='p@ss &amp;'/>\
             <property name='maxTotal' value='9'/></bean></beans>"
        ))
    };
    let outcome = with("jdbc:postgresql://db:5433/mq?ssl=true");
    outcome.gives("store = 'postgres://db:5433/mq?user=mq&password=p%40ss%20%26&sslmode=verify-full'");
    assert!(!outcome.report.concat().contains("p%40ss"));
    with("jdbc:postgresql:mq").gives("store = 'postgres://localhost/mq?user=mq&password=p%40ss%20%26'");
    with("jdbc:postgresql://db/mq?sslfactory=Mine").refuses("option sslfactory");
    with("jdbc:mysql://db/mq").lacks("store").says("unsupported <jdbcPersistenceAdapter>");
}

#[test]
fn an_entry_becomes_a_policy() {
    let entries = policy_map(
        "<policyEntry queue='a.>' prioritizedMessages='true' queuePrefetch='5' topicPrefetch='6' \
         gcInactiveDestinations='true' inactiveTimoutBeforeGC='90000' strictOrderDispatch='true'>\
         <deadLetterStrategy><individualDeadLetterStrategy queuePrefix='DLQ.' processExpired='false' expiration='500'/>\
         </deadLetterStrategy><slowConsumerStrategy><abortSlowAckConsumerStrategy abortConnection='true'/>\
         </slowConsumerStrategy></policyEntry>\
         <policyEntry queue='a.plain'/>\
         <policyEntry topic='b'><pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit='7'/>\
         </pendingMessageLimitStrategy><subscriptionRecoveryPolicy><fixedCountSubscriptionRecoveryPolicy/>\
         </subscriptionRecoveryPolicy><deadLetterStrategy><sharedDeadLetterStrategy><deadLetterQueue>\
         <queue physicalName='dead'/></deadLetterQueue></sharedDeadLetterStrategy></deadLetterStrategy></policyEntry>",
    );
    broker("schedulePeriodForDestinationPurge='1000'", &entries)
        .says("unsupported <policyEntry strictOrderDispatch>")
        .gives(
            "[[policy]]
         destination = 'a.>'
         priority-order = true
         prefetch = 5
         remove-idle-after = '1m 30s'
         dead-letters = { strategy = 'individual', prefix = 'DLQ.', keep-expired = false, time-to-live = '500ms' }
         slow-consumers = { ack-timeout = '30s', close-connection = true }
         [[policy]]
         destination = 'a.plain'
         [[policy]]
         destination = 'topic://b'
         pending-limit = 7
         retention = { count = 100 }
         dead-letters = { strategy = 'shared', queue = 'dead' }",
        );
    broker("", &entries).lacks("remove-idle-after");
}

#[test]
fn a_memory_limit_is_kept_only_where_it_held_producers_back() {
    let in_memory = "<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>";
    for (attributes, children, holds) in [
        ("queue='a'", "", false),
        ("queue='a'", in_memory, true),
        ("topic='a'", "", true),
        ("topic='a' producerFlowControl='false'", "", false),
    ] {
        let outcome = policies(&format!("<policyEntry {attributes} memoryLimit='1mb'>{children}</policyEntry>"));
        assert_eq!(outcome.toml.unwrap().contains("memory-limit = \"1MiB\""), holds, "{attributes} {children}");
    }
}

#[test]
fn what_the_broker_says_for_all_reaches_each_policy() {
    let usage = "<systemUsage><systemUsage sendFailIfNoSpaceAfterTimeout='3000'/></systemUsage>";
    let entries = policy_map("<policyEntry topic='a' sendFailIfNoSpace='true'/>");
    broker("offlineDurableSubscriberTimeout='86400000'", &format!("{usage}{entries}")).gives(
        "policy = [
          { destination = 'topic://a', when-full = 'fail', remove-abandoned-after = '1day' },
          { destination = '>', when-full = 'fail', fail-after = '3s' },
          { destination = 'topic://>', when-full = 'fail', fail-after = '3s', remove-abandoned-after = '1day' },
          { destination = 'temp-queue://>', when-full = 'fail', fail-after = '3s' },
          { destination = 'temp-topic://>', when-full = 'fail', fail-after = '3s' },
        ]",
    );
}

#[test]
fn redelivery_and_policies_are_merged_by_their_patterns() {
    let entries = policy_map("<policyEntry queue='a.>' queuePrefetch='1'/><policyEntry queue='c' queuePrefetch='2'/>");
    let plugin = redelivery_plugin(
        "<redeliveryPolicy queue='a.b' useExponentialBackOff='true' maximumRedeliveryDelay='60000'/>\
         <redeliveryPolicy queue='>' maximumRedeliveries='-1' initialRedeliveryDelay='2000' redeliveryDelay='2000'/>\
         <redeliveryPolicy queue='c' maximumRedeliveries='0'/>",
    );
    broker("", &format!("{entries}{plugin}")).gives(
        "policy = [
          { destination = 'a.>', prefetch = 1, redelivery = { max-redeliveries = 'unlimited', delay = '2s' } },
          { destination = 'c', prefetch = 2 },
          { destination = 'a.b', prefetch = 1, redelivery = { delay = '1s', multiplier = 5, max-delay = '1m' } },
          { destination = '>', redelivery = { max-redeliveries = 'unlimited', delay = '2s' } },
        ]",
    );
    policies("<policyEntry queue='a.*'/><policyEntry queue='*.b'/>").says("unsupported <policyEntry> overlap");
}

#[test]
fn interceptors_replace_the_built_in_virtual_topic() {
    let with = |rules: &str| {
        let (start, end) = (
            "<virtualDestinationInterceptor><virtualDestinations>",
            "</virtualDestinations></virtualDestinationInterceptor>",
        );
        broker("", &format!("<destinationInterceptors>{start}{rules}{end}</destinationInterceptors>"))
    };
    with("<virtualTopic prefix='V.*.' selectorAware='true'/>")
        .gives("virtual-topic = [{ topics = '>', prefix = 'V.*.', selector-aware = true }]");
    with(
        "<compositeQueue name='a' forwardOnly='false'><forwardTo><topic physicalName='b'/>\
         <filteredDestination selector=\"c = 'x'\" queue='d'/></forwardTo></compositeQueue>",
    )
    .gives(
        r#"virtual-topic = []
        [[composite]]
        destination = 'a'
        forward-only = false
        forward = [{ destination = 'topic://b' }, { destination = 'd', selector = "c = 'x'" }]"#,
    );
    broker("useVirtualTopics='false'", "").gives("virtual-topic = []");
    broker("", "<destinations><queue physicalName='a,b'/><topic physicalName='c?x=y'/></destinations>")
        .lacks("virtual-topic")
        .gives("destinations = ['a', 'b', 'topic://c']");
}
