package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.BrokerInfo;
import org.apache.activemq.transport.DefaultTransportListener;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Clients are given only the URL of a second broker, which announces the fixture's. */
class AnnouncementTest extends BrokerFixture {
    @TempDir
    Path folder;

    private Broker front;

    private String startFront(String... more) throws Exception {
        List<String> flags = Stream.concat(Stream.of("--name", "front", "--announce", url()), Stream.of(more)).toList();
        front = new Broker(folder.resolve("front"), flags);
        front.start();
        return failoverUrl(front.port()) + "&randomize=false";
    }

    @AfterEach
    void stopFront() throws InterruptedException {
        front.kill();
    }

    @Test
    void aClientFailsOverToABrokerItWasToldOf() throws Exception {
        Session session = connect(startFront()).createSession();
        send(session, QUEUE, List.of("before"));
        front.kill();
        send(session, QUEUE, List.of("after"));
        assertHolds(QUEUE, List.of("after"));
    }

    @Test
    void aClientMovesWhenAskedToRebalance() throws Exception {
        BlockingQueue<String> visited = new LinkedBlockingQueue<>();
        try (Connection connection = new ActiveMQConnectionFactory(startFront("--rebalance")).createConnection()) {
            ((ActiveMQConnection) connection).addTransportListener(new DefaultTransportListener() {
                @Override
                public void onCommand(Object command) {
                    if (command instanceof BrokerInfo info && !info.getBrokerName().equals("front")) {
                        visited.add(info.getBrokerName());
                    }
                }
            });
            connection.start();
            assertEquals("localhost", visited.take());
            send(connection.createSession(), QUEUE, List.of("moved"));
        }
        assertHolds(QUEUE, List.of("moved"));
    }
}
