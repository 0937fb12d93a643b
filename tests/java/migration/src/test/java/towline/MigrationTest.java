package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.RegionBroker;
import org.apache.activemq.broker.region.TopicRegion;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Follows docs/migration.md, with its own config files, while a shop's applications keep working. */
final class MigrationTest {
    private static final String FIRST_STEP = "1. Start Towline with a link";
    private static final Pattern HTTP_ADDRESS = Pattern.compile("listening for HTTP on (\\S+)");
    private static final Queue REFUNDS = new ActiveMQQueue("refunds");
    private static final Queue DEAD_LETTERS = new ActiveMQQueue("ActiveMQ.DLQ");
    private static final int IDLE_REFUNDS = 300;
    /** How many messages of each kind must get through between two steps. */
    private static final int TRAFFIC = 30;
    private static final int MARKER = -1;

    private final Shop shop = new Shop();
    private final BrokerService activeMq = new BrokerService();
    private String activeMqUrl;
    private Broker towline;
    private String towlineUrl;
    private String adminUrl;
    private Path config;

    @RegisterExtension
    final AfterEachCallback stopBrokers = context -> {
        if (towline != null) {
            context.getExecutionException().ifPresent(failure -> System.err.print("Towline's log:\n" + towline.log()));
            towline.kill();
        }
        activeMq.stop();
    };

    /** Both tests start with the first three steps. */
    @BeforeEach
    void moveTheApplications(@TempDir Path folder) throws Exception {
        startActiveMq(folder);
        leaveThingsLyingAbout();
        restartOn(activeMqUrl, shop.consumers);
        restartOn(activeMqUrl, shop.producers);
        awaitTraffic();

        config = Files.writeString(folder.resolve("towline.toml"), Guide.config(FIRST_STEP, activeMqUrl));
        towline = new Broker(folder.resolve("data"), List.of("--config", config.toString(), "--http", "127.0.0.1:0"));
        towline.start();
        towlineUrl = "tcp://127.0.0.1:" + towline.port();
        adminUrl = "http://" + HTTP_ADDRESS.matcher(towline.log()).results().findFirst().orElseThrow().group(1);
        await(() -> status().contains("connected"));

        moveOneByOne(towlineUrl, shop.consumers);

        // The warehouse needs its orders in order.
        shop.till.stop();
        await(() -> !heldByActiveMq().containsKey(Shop.ORDERS.getQueueName()));
        moveOneByOne(towlineUrl, shop.producers);
    }

    @Test
    void activeMqEndsEmptyAndNothingIsLostOrRepeated() throws Exception {
        reload(Guide.config("4. Drain the rest", activeMqUrl));
        await(() -> heldByActiveMq().isEmpty() && !status("--json").matches("(?s).*\"batches_in_doubt\": ?[1-9].*"));
        reload("");
        await(() -> !status().contains("migration"));
        assertEquals(Map.of(), heldByActiveMq());
        assertEquals(0, activeMq.getBroker().getPreparedTransactions(activeMq.getAdminConnectionContext()).length);
        activeMq.stop();
        awaitTraffic();

        closeTheShop();
        assertIterableEquals(upTo(shop.orders.sent().get()), shop.orders.received());
        assertNothingWasLeftBehind(towlineUrl);
        try (Connection archive = connect(towlineUrl + "?jms.clientID=archive")) {
            MessageConsumer backlog = archive.createSession().createDurableSubscriber(Shop.PRICES, "monthly");
            int published = shop.prices.sent().get();
            assertIterableEquals(upTo(published), receive(backlog, published).stream().sorted().toList());
        }
    }

    @Test
    void theWayBackLosesAndRepeatsNothing() throws Exception {
        reload(Guide.config("4. Drain the rest", activeMqUrl));
        await(() -> heldByActiveMq().isEmpty());

        reload(Guide.config(FIRST_STEP, activeMqUrl));
        moveOneByOne(activeMqUrl, shop.producers);
        moveOneByOne(activeMqUrl, shop.queueConsumers);
        reload(Guide.config("The way back", activeMqUrl));
        await(() -> !status().contains("upstream"));
        // Once the marker has come, the catalogue has read its backlog.
        send(towlineUrl, Shop.PRICES, List.of(MARKER));
        await(() -> shop.prices.received().remove((Integer) MARKER));
        moveOneByOne(activeMqUrl, List.of(shop.catalogue));

        closeTheShop();
        assertNothingWasLeftBehind(activeMqUrl);
    }

    private void startActiveMq(Path folder) throws Exception {
        activeMq.setDataDirectoryFile(folder.resolve("activemq").toFile());
        activeMq.setUseJmx(false);
        activeMq.setUseShutdownHook(false);
        activeMq.addConnector("tcp://127.0.0.1:0");
        activeMq.start();
        activeMqUrl = "tcp://127.0.0.1:" + activeMq.getTransportConnectors().get(0).getConnectUri().getPort();
    }

    /** Makes a queue that nobody reads, a dead letter, and a subscriber that stays away. */
    private void leaveThingsLyingAbout() throws Exception {
        send(activeMqUrl, REFUNDS, upTo(IDLE_REFUNDS));
        Queue failing = new ActiveMQQueue("failing");
        send(activeMqUrl, failing, upTo(1));
        String options = "?jms.clientID=archive&jms.redeliveryPolicy.maximumRedeliveries=0";
        try (Connection connection = connect(activeMqUrl + options)) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            session.createDurableSubscriber(Shop.PRICES, "monthly").close();
            session.createConsumer(failing).receive();
            session.rollback();
        }
    }

    private void assertNothingWasLeftBehind(String url) throws Exception {
        assertHoldsJust(url, REFUNDS, upTo(IDLE_REFUNDS));
        assertHoldsJust(url, DEAD_LETTERS, upTo(1));
        assertHoldsJust(url, Shop.ORDERS, List.of());
    }

    private static void assertHoldsJust(String url, Queue queue, List<Integer> numbers) throws Exception {
        try (Connection connection = connect(url)) {
            MessageConsumer consumer = connection.createSession().createConsumer(queue);
            assertIterableEquals(numbers, receive(consumer, numbers.size()));
            send(url, queue, List.of(MARKER));
            assertEquals(List.of(MARKER), receive(consumer, 1));
        }
    }

    /** Stops the applications, once all that was sent has come. Each number must have come once. */
    private void closeTheShop() throws Exception {
        for (Application producer : shop.producers) {
            producer.stop();
        }
        await(() -> shop.flows.stream().allMatch(flow -> flow.received().size() >= flow.sent().get()));
        for (Application consumer : shop.consumers) {
            consumer.stop();
        }
        for (Shop.Flow flow : shop.flows) {
            assertIterableEquals(upTo(flow.sent().get()), flow.received().stream().sorted().toList());
        }
    }

    private static void restartOn(String url, List<Application> applications) throws Exception {
        for (Application application : applications) {
            application.restartOn(url);
        }
    }

    private void moveOneByOne(String url, List<Application> applications) throws Exception {
        for (Application application : applications) {
            application.restartOn(url);
            awaitTraffic();
        }
    }

    /** Waits until messages that are yet to be sent have come, in every flow. */
    private void awaitTraffic() throws Exception {
        for (Shop.Flow flow : shop.flows) {
            int wanted = flow.sent().get() + TRAFFIC;
            await(() -> flow.received().size() >= wanted);
        }
    }

    /** What ActiveMQ's console would show: each queue and durable subscription that has messages, with their count. */
    private Map<String, Long> heldByActiveMq() {
        RegionBroker broker = (RegionBroker) activeMq.getRegionBroker();
        Map<String, Long> held = new TreeMap<>();
        broker.getQueueRegion().getDestinationMap().forEach((name, queue) ->
                held.put(name.getPhysicalName(), queue.getDestinationStatistics().getMessages().getCount()));
        ((TopicRegion) broker.getTopicRegion()).getDurableSubscriptions().forEach((name, subscription) ->
                held.put(name.toString(), (long) subscription.getPendingQueueSize() + subscription.getDispatchedQueueSize()));
        held.values().removeIf(count -> count == 0);
        return held;
    }

    private String status(String... flags) throws Exception {
        List<String> command = new ArrayList<>(List.of(System.getProperty("towline.binary"), "federation", "status"));
        command.addAll(List.of("--admin", adminUrl));
        command.addAll(List.of(flags));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, process.waitFor(), output);
        return output;
    }

    private void reload(String text) throws Exception {
        Files.writeString(config, text);
        assertEquals(0, new ProcessBuilder("sh", "-c", "kill -HUP " + towline.pid()).start().waitFor());
        assertEquals("INFO reloaded", towline.awaitLog("INFO reloaded|the reload failed").group());
    }

    private static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(10);
        }
    }

    private static Connection connect(String url) throws Exception {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        return connection;
    }

    private static void send(String url, Destination to, List<Integer> numbers) throws Exception {
        try (Connection connection = connect(url)) {
            BrokerFixture.send(connection.createSession(), to, numbers.stream().map(Object::toString).toList());
        }
    }

    private static List<Integer> receive(MessageConsumer consumer, int count) throws Exception {
        return BrokerFixture.receive(consumer, count).stream().map(Integer::valueOf).toList();
    }

    private static List<Integer> upTo(int count) {
        return IntStream.range(0, count).boxed().toList();
    }
}
