package towline;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.activemq.ActiveMQConnectionFactory;

/** A JMS program that works without a pause, and can be restarted with another broker's URL. */
final class Application {
    /** What it does on a new session. */
    interface Setup {
        Work on(Session session) throws JMSException;
    }

    /** What it then does again and again. */
    interface Work {
        void once() throws JMSException;
    }

    private final String clientId;
    private final Setup setup;
    private volatile boolean isWanted;
    private FutureTask<Void> running;

    Application(String clientId, Setup setup) {
        this.clientId = clientId;
        this.setup = setup;
    }

    /** The URL is a plain one, since with failover the client would hide repeats. */
    void restartOn(String url) throws JMSException, ExecutionException, InterruptedException {
        stop();
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.setClientID(clientId);
        connection.start();
        Work work = setup.on(connection.createSession());
        isWanted = true;
        running = new FutureTask<>(() -> {
            try (connection) {
                while (isWanted) {
                    work.once();
                }
            }
            return null;
        });
        new Thread(running, clientId).start();
    }

    /** Lets it finish its work in hand, and throws what went wrong. */
    void stop() throws ExecutionException, InterruptedException {
        isWanted = false;
        if (running != null) {
            running.get();
        }
    }
}
