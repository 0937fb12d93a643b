package towline;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.security.SimpleAuthenticationPlugin;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** Runs ActiveMQ Classic in the working folder. The arguments are the test bed's NAME=VALUE settings. */
final class ClassicBroker {
    public static void main(String[] arguments) throws Exception {
        Map<String, String> settings = Arrays.stream(arguments)
                .map(argument -> argument.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));

        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File("kahadb"));
        BrokerService broker = new BrokerService();
        broker.setBrokerName("classic-" + settings.get("port"));
        broker.setPersistenceAdapter(store);
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        broker.getSystemUsage().getMemoryUsage().setLimit(256L << 20);
        if (settings.containsKey("tuned")) {
            store.setPreallocationStrategy("zeros");
            broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        }
        if (settings.containsKey("strictOrder")) {
            PolicyEntry policy = new PolicyEntry();
            policy.setStrictOrderDispatch(true);
            broker.setDestinationPolicy(new PolicyMap());
            broker.getDestinationPolicy().setDefaultEntry(policy);
        }
        if (settings.containsKey("user")) {
            SimpleAuthenticationPlugin login = new SimpleAuthenticationPlugin();
            login.setUserPasswords(Map.of(settings.get("user"), settings.get("password")));
            login.setUserGroups(Map.of(settings.get("user"), Set.of()));
            broker.setPlugins(new BrokerPlugin[] {login});
        }

        String scheme = "tcp";
        List<String> options = new ArrayList<>();
        if (settings.containsKey("storePassword")) {
            scheme = "ssl";
            options.add("needClientAuth=" + settings.containsKey("needClientAuth"));
            System.setProperty("javax.net.ssl.keyStore", "server.p12");
            System.setProperty("javax.net.ssl.keyStorePassword", settings.get("storePassword"));
            System.setProperty("javax.net.ssl.trustStore", "roots.p12");
            System.setProperty("javax.net.ssl.trustStorePassword", settings.get("storePassword"));
        }
        if (settings.containsKey("options")) {
            options.add(settings.get("options"));
        }
        broker.addConnector(scheme + "://127.0.0.1:" + settings.get("port") + "?" + String.join("&", options));
        if (settings.containsKey("network")) {
            broker.addNetworkConnector(settings.get("network"));
        }

        broker.start();
        System.out.println("version " + BrokerService.BROKER_VERSION);
        System.out.println("listening for OpenWire");
        broker.waitUntilStopped();
    }
}
