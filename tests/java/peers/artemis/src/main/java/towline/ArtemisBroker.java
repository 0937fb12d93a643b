package towline;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.FederationConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationQueuePolicyConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationUpstreamConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** Runs ActiveMQ Artemis in the working folder. The arguments are the test bed's NAME=VALUE settings. */
final class ArtemisBroker {
    private static final String DEAD_LETTERS = "ActiveMQ.DLQ";

    /** The one user, who may do everything. */
    private record Login(String user, String password) implements ActiveMQSecurityManager {
        @Override
        public boolean validateUser(String givenUser, String givenPassword) {
            return user.equals(givenUser) && password.equals(givenPassword);
        }

        @Override
        public boolean validateUserAndRole(String givenUser, String givenPassword, Set<Role> roles, CheckType check) {
            return validateUser(givenUser, givenPassword);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Map<String, String> settings = Arrays.stream(arguments)
                .map(argument -> argument.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));

        String url = "tcp://127.0.0.1:" + settings.get("port") + "?protocols=OPENWIRE,CORE";
        if (settings.containsKey("storePassword")) {
            url += "&sslEnabled=true&needClientAuth=" + settings.containsKey("needClientAuth")
                    + "&keyStorePath=server.p12&keyStorePassword=" + settings.get("storePassword")
                    + "&trustStorePath=roots.p12&trustStorePassword=" + settings.get("storePassword");
        }
        if (settings.containsKey("options")) {
            url += "&" + settings.get("options");
        }
        if (settings.containsKey("tuned")) {
            url += "&" + Tuning.ACCEPTOR_OPTIONS;
        }
        Configuration configuration = new ConfigurationImpl()
                .addAcceptorConfiguration("openwire", url)
                .setSecurityEnabled(settings.containsKey("user"))
                .setJMXManagementEnabled(false)
                .setJournalType(JournalType.NIO)
                .setMaxDiskUsage(-1)
                .addQueueConfiguration(QueueConfiguration.of(DEAD_LETTERS).setRoutingType(RoutingType.ANYCAST))
                .addAddressSetting("#", new AddressSettings().setDeadLetterAddress(SimpleString.of(DEAD_LETTERS)));
        if (settings.containsKey("tuned")) {
            Tuning.apply(configuration);
        }
        if (settings.containsKey("upstream")) {
            configuration.addConnectorConfiguration("far", settings.get("upstream"));
            configuration.getFederationConfigurations().add(queuesFrom("far"));
        }

        Login login = new Login(settings.get("user"), settings.get("password"));
        ActiveMQServer server = ActiveMQServers.newActiveMQServer(configuration, null, login);
        server.start();
        // Artemis logs a failure to start, and carries on.
        if (!server.isActive() || !server.getRemotingService().getAcceptor("openwire").isStarted()) {
            System.exit(1);
        }
        System.out.println("version " + server.getVersion().getFullVersion());
        System.out.println("listening for OpenWire");
        Thread.currentThread().join();
    }

    private static FederationConfiguration queuesFrom(String connector) {
        FederationUpstreamConfiguration upstream = new FederationUpstreamConfiguration();
        upstream.setName(connector).addPolicyRef("queues");
        upstream.getConnectionConfiguration().setStaticConnectors(List.of(connector));
        FederationConfiguration federation = new FederationConfiguration().setName("sites");
        federation.addFederationPolicy(new FederationQueuePolicyConfiguration().setName("queues"));
        return federation.addUpstreamConfiguration(upstream);
    }
}
