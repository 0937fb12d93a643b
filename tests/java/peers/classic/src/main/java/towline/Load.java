package towline;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.TransactionRolledBackException;
import java.util.concurrent.FutureTask;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Sends numbers to {@code java.in} and moves them to {@code java.out}, until a message comes on {@code java.finish}.
 *
 * <p>Usage: {@code URL}.
 */
final class Load {
    private static final int REPORT_EVERY = 10;

    private static volatile boolean finishing;

    public static void main(String[] arguments) throws Exception {
        try (Connection connection = new ActiveMQConnectionFactory(arguments[0]).createConnection()) {
            connection.start();
            Session control = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            control.createConsumer(control.createQueue("java.finish")).setMessageListener(message -> finishing = true);
            FutureTask<Void> mover = new FutureTask<>(() -> move(connection)) {
                /** A failure ends the program, and so shows its cause. */
                @Override
                protected void done() {
                    finishing = true;
                }
            };
            new Thread(mover).start();
            long count = send(connection);
            mover.get();
            System.out.println("sent " + count);
        }
    }

    private static long send(Connection connection) throws JMSException {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createQueue("java.in"));
        long count = 0;
        while (!finishing) {
            producer.send(session.createTextMessage(Long.toString(count)));
            if (++count % REPORT_EVERY == 0) {
                System.out.println("sending");
            }
        }
        return count;
    }

    private static Void move(Connection connection) throws JMSException {
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(session.createQueue("java.in"));
        MessageProducer producer = session.createProducer(session.createQueue("java.out"));
        long count = 0;
        while (!finishing) {
            try {
                if (consumer.receive(100) instanceof TextMessage message) {
                    producer.send(session.createTextMessage(message.getText()));
                    session.commit();
                    if (++count % REPORT_EVERY == 0) {
                        System.out.println("moving");
                    }
                }
            } catch (TransactionRolledBackException | IllegalStateException interrupted) {
                // The client throws the second from a send, if it has reconnected since the transaction's receive.
                // Whether or not it was committed, the number is in exactly one of the queues.
                session.rollback();
            }
        }
        return null;
    }
}
