package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Backlogs many times larger than the memory that the broker may use. */
class BacklogTest extends BrokerFixture {
    private static final int DEPTH = 20_000;

    @Override
    List<String> flags() {
        return List.of("--memory-limit", "1MiB");
    }

    private static String body(int number) {
        return "%08d".formatted(number).repeat(128);
    }

    /** Sends the backlog, and behind it one message of another group. */
    private Session fill(int mode) throws JMSException {
        Session session = connect(url() + "?jms.useAsyncSend=true").createSession();
        MessageProducer producer = session.createProducer(QUEUE);
        producer.setDeliveryMode(mode);
        for (int number = 0; number <= DEPTH; number++) {
            Message message = session.createTextMessage(body(number));
            message.setIntProperty("number", number);
            message.setStringProperty("JMSXGroupID", number < DEPTH ? "crowd" : "straggler");
            producer.send(message);
        }
        return session;
    }

    private static void expect(MessageConsumer consumer, int from, int to) throws JMSException {
        for (int number = from; number < to; number++) {
            assertEquals(body(number), text(consumer.receive()));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void itArrivesWholeAndInOrder(int mode) throws Exception {
        expect(fill(mode).createConsumer(QUEUE), 0, DEPTH + 1);
    }

    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void aSelectorFindsTheMessageBehindIt(int mode) throws Exception {
        Session session = fill(mode);

        assertEquals(body(DEPTH), text(session.createConsumer(QUEUE, "number = " + DEPTH).receive()));

        expect(session.createConsumer(QUEUE), 0, DEPTH);
    }

    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void aBusyGroupDoesNotStarveTheGroupBehindIt(int mode) throws Exception {
        fill(mode);
        MessageConsumer busy = connect(url() + "?jms.prefetchPolicy.all=10").createSession().createConsumer(QUEUE);
        assertEquals(body(0), text(busy.receive()));

        assertEquals(body(DEPTH), text(session().createConsumer(QUEUE).receive()));

        expect(busy, 1, DEPTH);
    }
}
