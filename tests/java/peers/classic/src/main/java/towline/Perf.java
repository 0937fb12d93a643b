package towline;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.transport.DefaultTransportListener;

/**
 * The load of {@code towline perf}, through Java's client: one producer of persistent 1 KiB messages.
 *
 * <p>Usage: {@code URL IN_FLIGHT CONSUMERS WARM_UP_SECONDS SECONDS}.
 */
final class Perf {
    private final Queue queue = new ActiveMQQueue("java.perf." + System.nanoTime());
    private final LongAdder sent = new LongAdder();
    /** Whether the link was lost since the last confirmation. */
    private final AtomicBoolean interrupted = new AtomicBoolean();
    /** The latency of the first send confirmed after a failover. */
    private volatile Long failoverPauseMicros;

    public static void main(String[] arguments) throws JMSException, InterruptedException {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(arguments[0]);
        // What ActiveMQ advises for speed, short of giving up confirmations.
        factory.setCopyMessageOnSend(false);
        factory.setWatchTopicAdvisories(false);
        factory.setAlwaysSessionAsync(false);
        factory.setOptimizeAcknowledge(true);

        Perf perf = new Perf();
        for (int consumers = Integer.parseInt(arguments[2]); consumers > 0; consumers--) {
            open(factory).createConsumer(perf.queue).setMessageListener(message -> {});
        }
        long seconds = Long.parseLong(arguments[4]);
        factory.setTransportListener(new DefaultTransportListener() {
            @Override
            public void transportInterupted() {
                perf.interrupted.set(true);
            }
        });
        Session session = open(factory);
        long from = System.nanoTime() + TimeUnit.SECONDS.toNanos(Long.parseLong(arguments[3]));
        perf.produce(session, Integer.parseInt(arguments[1]), from, from + TimeUnit.SECONDS.toNanos(seconds));
        System.out.printf("{\"sent_per_second\":%d,\"failover_pause_us\":%d}%n",
                perf.sent.sum() / seconds, perf.failoverPauseMicros);
        System.exit(0);
    }

    private static Session open(ActiveMQConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    private void produce(Session session, int inFlight, long from, long until)
            throws JMSException, InterruptedException {
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session.createProducer(queue);
        Semaphore room = new Semaphore(inFlight);
        byte[] body = new byte[1024];
        while (System.nanoTime() - until < 0) {
            room.acquire();
            long began = System.nanoTime();
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(body);
            producer.send(message, new AsyncCallback() {
                @Override
                public void onSuccess() {
                    long now = System.nanoTime();
                    if (now - from >= 0 && now - until < 0) {
                        sent.increment();
                    }
                    if (interrupted.getAndSet(false)) {
                        failoverPauseMicros = TimeUnit.NANOSECONDS.toMicros(now - began);
                    }
                    room.release();
                }

                @Override
                public void onException(JMSException cause) {
                    cause.printStackTrace();
                    System.exit(1);
                }
            });
        }
        room.acquire(inFlight);
    }
}
