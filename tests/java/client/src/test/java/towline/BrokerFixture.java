package towline;

import static org.junit.jupiter.api.Assertions.assertIterableEquals;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a broker of its own, and cleans up after it. */
abstract class BrokerFixture {
    static final Queue QUEUE = new ActiveMQQueue("orders");

    Broker broker;
    final ExecutorService background = Executors.newCachedThreadPool();
    private final List<Connection> connections = new CopyOnWriteArrayList<>();

    /** Runs even if closing the connections hangs. */
    @RegisterExtension
    final AfterEachCallback stopBroker = context -> {
        background.shutdownNow();
        broker.kill();
        context.getExecutionException().ifPresent(failure -> System.err.print("The broker's log:\n" + broker.log()));
    };

    /** More flags for {@code towline serve}. */
    List<String> flags() {
        return List.of();
    }

    @BeforeEach
    void startBroker(@TempDir Path folder) throws Exception {
        broker = new Broker(folder.resolve("data"), flags());
        broker.start();
    }

    @AfterEach
    void closeConnections() {
        for (Connection connection : connections) {
            try {
                connection.close();
            } catch (JMSException lost) {
                // Many tests end the broker under their connections.
            }
        }
    }

    static String failoverUrl(int port) {
        return "failover:(tcp://127.0.0.1:" + port + ")?maxReconnectDelay=50";
    }

    String url() {
        return "tcp://127.0.0.1:" + broker.port();
    }

    Connection connect() throws JMSException {
        return connect(url());
    }

    Connection connect(String url) throws JMSException {
        return started(new ActiveMQConnectionFactory(url).createConnection());
    }

    /** Starts a connection, which is closed after the test. */
    <C extends Connection> C started(C connection) throws JMSException {
        connections.add(connection);
        connection.start();
        return connection;
    }

    Connection connectAs(String clientId) throws JMSException {
        return connect(url() + "?jms.clientID=" + clientId);
    }

    /** A session on a new connection. */
    Session session() throws JMSException {
        return connect().createSession();
    }

    static void send(Session session, Destination destination, List<String> texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(destination)) {
            for (String text : texts) {
                producer.send(session.createTextMessage(text));
            }
        }
    }

    static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    static List<String> receive(MessageConsumer consumer, int count) throws JMSException {
        List<String> texts = new ArrayList<>();
        while (texts.size() < count) {
            texts.add(text(consumer.receive()));
        }
        return texts;
    }

    /**
     * Empties a queue, up to a marker sent behind all that it holds. It uses no failover, with which the client would
     * hide duplicates.
     */
    List<String> drain(Queue queue) throws JMSException {
        try (Connection connection = connect()) {
            Session session = connection.createSession();
            send(session, queue, List.of("end"));
            MessageConsumer consumer = session.createConsumer(queue);
            List<String> texts = new ArrayList<>();
            for (String text = text(consumer.receive()); !text.equals("end"); text = text(consumer.receive())) {
                texts.add(text);
            }
            return texts;
        }
    }

    void assertHolds(Queue queue, List<String> texts) throws JMSException {
        assertIterableEquals(texts, drain(queue));
    }

    /** The numbers from {@code from} up to but without {@code to}, as texts. */
    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toList();
    }
}
