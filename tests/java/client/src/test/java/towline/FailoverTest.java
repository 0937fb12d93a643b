package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.junit.jupiter.api.Test;

/** A {@code failover:} client works on while the broker is killed under it. */
class FailoverTest extends BrokerFixture {
    private static final int KILLS = 3;
    /** More than are ever in flight, so that each life of the broker confirms some. */
    private static final int ROUNDS_BETWEEN_KILLS = 150;
    private static final int IN_FLIGHT = 64;
    private static final int BATCH = 5;

    private interface Round {
        void run(int number) throws Exception;
    }

    private Session failoverSession(int mode) throws JMSException {
        return connect(failoverUrl(broker.port())).createSession(mode);
    }

    /** Runs rounds without a pause while another thread kills the broker, and returns how many there were. */
    private int repeatThroughKills(Round round) throws Exception {
        Semaphore finished = new Semaphore(0);
        Future<?> killer = background.submit(() -> {
            for (int kill = 0; kill < KILLS; kill++) {
                finished.acquire(ROUNDS_BETWEEN_KILLS);
                broker.kill();
                finished.drainPermits();
                broker.start();
            }
            finished.acquire(ROUNDS_BETWEEN_KILLS);
            return null;
        });
        int rounds = 0;
        while (!killer.isDone()) {
            round.run(rounds++);
            finished.release();
        }
        killer.get();
        return rounds;
    }

    @Test
    void synchronousSendsArriveOnceAndInOrder() throws Exception {
        Session session = failoverSession(Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(QUEUE);

        int sent = repeatThroughKills(number -> producer.send(session.createTextMessage(Integer.toString(number))));

        assertHolds(QUEUE, numbers(0, sent));
    }

    @Test
    void sendsWithCallbacksArriveOnceAndInOrder() throws Exception {
        Session session = failoverSession(Session.AUTO_ACKNOWLEDGE);
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session.createProducer(QUEUE);
        Semaphore window = new Semaphore(IN_FLIGHT);
        List<JMSException> failures = new CopyOnWriteArrayList<>();
        AsyncCallback callback = new AsyncCallback() {
            @Override
            public void onSuccess() {
                window.release();
            }

            @Override
            public void onException(JMSException failure) {
                failures.add(failure);
                window.release();
            }
        };

        int sent = repeatThroughKills(number -> {
            window.acquire();
            producer.send(session.createTextMessage(Integer.toString(number)), callback);
        });
        window.acquire(IN_FLIGHT);

        assertEquals(List.of(), failures);
        assertHolds(QUEUE, numbers(0, sent));
    }

    @Test
    void transactionsArriveWholeOnceAndInOrder() throws Exception {
        Session session = failoverSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(QUEUE);
        List<List<String>> inDoubt = new ArrayList<>();

        int batches = repeatThroughKills(number -> {
            List<String> batch = numbers(number * BATCH, (number + 1) * BATCH);
            for (String text : batch) {
                producer.send(session.createTextMessage(text));
            }
            try {
                session.commit();
            } catch (TransactionRolledBackException unanswered) {
                // The client says this of any commit that lost its connection, whether it took effect or not.
                inDoubt.add(batch);
            }
        });

        List<String> arrived = drain(QUEUE);
        List<String> expected = new ArrayList<>(numbers(0, batches * BATCH));
        inDoubt.stream().filter(batch -> !arrived.contains(batch.get(0))).forEach(expected::removeAll);
        assertIterableEquals(expected, arrived);
        assertTrue(inDoubt.size() <= KILLS, () -> "in doubt: " + inDoubt);
    }

    @Test
    void anOpenTransactionIsReplayedAndCommits() throws Exception {
        Session session = failoverSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(QUEUE);
        producer.send(session.createTextMessage("before"));

        broker.killAndRestart();
        // This waits for a reply, so the client has reconnected before it commits.
        session.createProducer(QUEUE).send(session.createTextMessage("after"));
        session.commit();

        assertHolds(QUEUE, List.of("before", "after"));
    }

    @Test
    void aConsumerResumes() throws Exception {
        MessageConsumer consumer = failoverSession(Session.AUTO_ACKNOWLEDGE).createConsumer(QUEUE);

        broker.killAndRestart();
        send(session(), QUEUE, numbers(0, 10));

        assertEquals(numbers(0, 10), receive(consumer, 10));
    }
}
