//! ActiveMQ Classic's `activemq.xml`.

mod accounts;
mod destinations;
mod forwarding;
mod grants;
mod jaas;
mod listeners;
mod login_config;
mod patterns;
mod plugins;
mod policies;
mod redelivery;
mod spring;
mod storage;
mod strategies;
mod tls;

use crate::config::Table;
use crate::report::Verdict::{Ignored, Refused, Unsupported};
use crate::xml::{Element, Rule};

const TUNING: &str = "it tunes ActiveMQ's own workings";
const MISSING: &str = "Towline has nothing like it";

const BROKER: &[Rule] = &[
    (
        "useJmx managementContext brokerObjectName populateUserNameInMBeans mbeanInvocationTimeout enableStatistics",
        Ignored,
        "Towline has no JMX, and opens no port for it",
    ),
    ("schedulerSupport", Ignored, "Towline's scheduler is always on"),
    ("brokerId", Ignored, "Towline keeps an id of its own in its store"),
    ("useAuthenticatedPrincipalForJMSXUserID", Ignored, "Towline only ever stamps the user that logged in"),
    (
        "start startAsync restartAllowed useShutdownHook shutdownHooks useLoggingForShutdownErrors \
         systemExitOnShutdown systemExitOnShutdownExitCode shutdownOnMasterFailure shutdownOnSlaveFailure \
         waitForSlave waitForSlaveTimeout passiveSlave ioExceptionHandler depends-on init-method destroy-method",
        Ignored,
        "it is about how the Java process starts and ends",
    ),
    (
        "taskRunnerFactory persistenceTaskRunnerFactory persistenceThreadPriority taskRunnerPriority \
         dedicatedTaskRunner virtualThreadTaskRunner cacheTempDestinations timeBeforePurgeTempDestinations \
         keepDurableSubsActive enableMessageExpirationOnActiveDurableSubs splitSystemUsageForProducersConsumers \
         producerSystemUsagePortion consumerSystemUsagePortion monitorConnectionSplits adjustUsageLimits \
         schedulePeriodForDiskUsageCheck diskUsageCheckRegrowThreshold maxPurgedDestinationsPerSweep \
         offlineDurableSubscriberTaskSchedule storeOpenWireVersion networkConnectorStartAsync vmConnectorURI \
         useLocalHostBrokerName rollbackOnlyOnAsyncException useVirtualDestSubs useVirtualDestSubsOnCreation",
        Ignored,
        TUNING,
    ),
    (
        "maxSchedulerRepeatAllowed maxUncommittedCount maxInflatedDataSize producerSystemUsage consumerSystemUsage",
        Unsupported,
        "Towline has limits of its own",
    ),
    (
        "networkConnectors networkConnectorURIs",
        Unsupported,
        "no message will cross to other brokers until a [[federation]] takes its place",
    ),
    ("jmsBridgeConnectors proxyConnectors services", Unsupported, "Towline runs no Java; run it as a client"),
    ("messageAuthorizationPolicy", Refused, "Towline cannot run a Java class to decide who may have a message"),
];

/// None if the file has no broker.
pub(crate) fn read(root: Element) -> Option<Table> {
    let (broker, mut config) = (spring::broker(root)?.opened(), Table::default());
    broker.apply(BROKER);
    broker.fixed("persistent", true, Unsupported, "Towline always stores persistent messages");
    broker.fixed("deleteAllMessagesOnStartup", false, Unsupported, "Towline keeps its messages over a restart");
    broker.fixed("advisorySupport", true, Unsupported, "Towline makes advisories whenever someone subscribes");
    broker.fixed("rejectDurableConsumers", false, Refused, "Towline cannot forbid durable subscriptions");
    for name in [
        "useMirroredQueues",
        "useTempMirroredQueues",
        "allowTempAutoCreationOnSend",
        "anonymousProducerAdvisorySupport",
    ] {
        broker.fixed(name, false, Unsupported, MISSING);
    }
    if let Some((name, attribute)) = broker.text("brokerName") {
        config.set("name", name, &attribute);
    }
    let plugins = plugins::read(broker);
    listeners::read(broker, plugins.accounts.as_ref(), &mut config);
    storage::read(root, broker, &mut config);
    destinations::declare(broker, &mut config);
    match broker.flag("populateJMSXUserID") {
        Some((stamps, attribute)) => config.set("stamp-user-id", stamps, &attribute),
        None if plugins.accounts.is_some() => config.put("stamp-user-id", false, &broker),
        None => {}
    }
    if let Some(accounts) = plugins.accounts {
        grants::write(plugins.authorization, accounts, &mut config);
    }
    policies::read(broker, plugins.redelivery, &mut config);
    forwarding::read(broker, &mut config);
    spring::leave_other_beans(root);
    Some(config)
}
