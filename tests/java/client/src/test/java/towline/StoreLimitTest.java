package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

class StoreLimitTest extends BrokerFixture {
    private static final int BODY_BYTES = 64 << 10;
    private static final int BODIES_THAT_FIT = (4 << 20) / BODY_BYTES;
    private static final int BODIES = 4 * BODIES_THAT_FIT;
    private static final int NOTES = 50;

    @Override
    List<String> flags() {
        return List.of("--store-limit", "4MiB");
    }

    @Test
    void aProducerIsHeldBackWhileConsumersOnItsConnectionGoOn() throws Exception {
        Connection connection = connect();
        Queue notes = new ActiveMQQueue("notes");
        send(connection.createSession(), notes, numbers(0, NOTES));
        List<String> bodies = numbers(0, BODIES).stream().map(("%" + BODY_BYTES + "s")::formatted).toList();
        AtomicInteger confirmed = new AtomicInteger();
        Future<?> producing = background.submit(() -> {
            Session session = connection.createSession();
            MessageProducer producer = session.createProducer(QUEUE);
            for (String body : bodies) {
                producer.send(session.createTextMessage(body));
                confirmed.incrementAndGet();
            }
            return null;
        });
        broker.awaitLog("producers are held back");

        // Each commit takes a sync, which would also confirm a send if the producer were free.
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer noteReader = transacted.createConsumer(notes);
        for (String note : numbers(0, NOTES)) {
            assertEquals(note, text(noteReader.receive()));
            transacted.commit();
        }
        assertEquals(BODIES_THAT_FIT, confirmed.get(), 2.0);

        assertIterableEquals(bodies, receive(connection.createSession().createConsumer(QUEUE), BODIES));
        producing.get();
    }
}
