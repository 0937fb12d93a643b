package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a Java application sees of each policy. */
class PolicyTest extends BrokerFixture {
    private static Path config;

    @BeforeAll
    static void writeConfig(@TempDir Path folder) throws IOException {
        config = Files.writeString(folder.resolve("towline.toml"), """
                [[policy]]
                destination = "small"
                store-limit = "1KiB"
                when-full = "fail"
                fail-after = "100ms"

                [[policy]]
                destination = "urgent"
                priority-order = true
                prefetch = 1

                [[policy]]
                destination = "retried"
                redelivery = { delay = "20ms", multiplier = 2, max-redeliveries = 2 }
                dead-letters = { strategy = "individual" }

                [[policy]]
                destination = "watched"
                slow-consumers = { ack-timeout = "100ms" }

                [[policy]]
                destination = "topic://prices"
                retention = { count = 2 }
                """);
    }

    @Override
    List<String> flags() {
        return List.of("--config", config.toString());
    }

    @Test
    void aSendToAFullQueueFailsAfterItsTime() throws Exception {
        Session session = session();
        Queue queue = session.createQueue("small");
        send(session, queue, List.of("x".repeat(2000)));
        assertThrows(ResourceAllocationException.class, () -> send(session, queue, List.of("more")));
    }

    @Test
    void anUrgentMessageWaitsOnlyForThePolicysPrefetchEvenAfterAFailover() throws Exception {
        Session session = connect(failoverUrl(broker.port())).createSession();
        Queue queue = session.createQueue("urgent");
        MessageConsumer consumer = session.createConsumer(queue);
        broker.killAndRestart();
        MessageProducer producer = session.createProducer(queue);
        for (int priority : new int[] {3, 1, 2, 9}) {
            producer.send(session.createTextMessage("priority " + priority), DeliveryMode.PERSISTENT, priority, 0);
        }
        List<String> received = receive(consumer, 4);
        assertTrue(received.indexOf("priority 9") < 2, received::toString);
        assertEquals(List.of("priority 2", "priority 1"), received.subList(2, 4));
    }

    @Test
    void theBrokerRedeliversWithBackOffAndThenGivesUp() throws Exception {
        Session session = connect(url() + "?jms.redeliveryPolicy.maximumRedeliveries=0").createSession(Session.SESSION_TRANSACTED);
        Queue queue = session.createQueue("retried");
        send(session(), queue, List.of("order"));
        MessageConsumer consumer = session.createConsumer(queue);
        for (String expected : List.of("1 after null", "2 after 20", "3 after 40")) {
            Message message = consumer.receive();
            assertEquals(expected, message.getIntProperty("JMSXDeliveryCount") + " after " + message.getObjectProperty("redeliveryDelay"));
            session.rollback();
        }
        assertEquals("order", text(session.createConsumer(session.createQueue("ActiveMQ.DLQ.Queue.retried")).receive()));
    }

    @Test
    void aConsumerThatNeverAcknowledgesIsToldWhyItWasClosed() throws Exception {
        CompletableFuture<JMSException> complaint = new CompletableFuture<>();
        Connection connection = connect();
        connection.setExceptionListener(complaint::complete);
        Session session = connection.createSession();
        Queue queue = session.createQueue("watched");
        session.createConsumer(queue);
        send(session, queue, List.of("order"));
        assertTrue(complaint.get().getMessage().contains("acknowledged nothing"));
        assertHolds(queue, List.of("order"));
    }

    @Test
    void aRetroactiveConsumerStartsWithTheLatestMessages() throws Exception {
        Session session = session();
        send(session, session.createTopic("prices"), numbers(0, 5));
        assertEquals(numbers(3, 5), receive(session.createConsumer(session.createTopic("prices?consumer.retroactive=true")), 2));
    }
}
