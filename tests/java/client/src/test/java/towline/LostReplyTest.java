package towline;

import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The broker stores a send, its reply is lost, and the client reconnects and sends the message again. */
class LostReplyTest extends BrokerFixture {
    @AutoClose
    private LossyProxy proxy;
    private Session session;

    @BeforeEach
    void connectThroughProxy() throws Exception {
        proxy = new LossyProxy(broker.port(), background);
        session = connect(failoverUrl(proxy.port())).createSession();
    }

    private void sendLosingReply(MessageProducer producer, String text, LossyProxy.Meanwhile meanwhile)
            throws Exception {
        Future<Void> loss = proxy.loseNextReply(meanwhile);
        Future<?> send = background.submit(() -> {
            producer.send(session.createTextMessage(text));
            return null;
        });
        loss.get();
        send.get();
    }

    @Test
    void theResendIsStoredOnce() throws Exception {
        MessageProducer producer = session.createProducer(QUEUE);
        for (String text : numbers(0, 5)) {
            sendLosingReply(producer, text, () -> {});
        }
        assertHolds(QUEUE, numbers(0, 5));
    }

    @Test
    void alsoWithAProducerForEachSend() throws Exception {
        for (int first = 0; first < 500; first += 100) {
            for (String text : numbers(first, first + 99)) {
                send(session, QUEUE, List.of(text));
            }
            try (MessageProducer producer = session.createProducer(QUEUE)) {
                sendLosingReply(producer, Integer.toString(first + 99), () -> {});
            }
        }
        assertHolds(QUEUE, numbers(0, 500));
    }

    @Test
    void alsoAfterAKill() throws Exception {
        sendLosingReply(session.createProducer(QUEUE), "order", broker::killAndRestart);
        assertHolds(QUEUE, List.of("order"));
    }

    @Test
    void alsoWhenTheFirstCopyWasConsumedBeforeARestart() throws Exception {
        sendLosingReply(session.createProducer(QUEUE), "order", () -> {
            assertHolds(QUEUE, List.of("order"));
            broker.terminate();
            broker.start();
        });
        assertHolds(QUEUE, List.of());
    }
}
