package towline;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

/** The broker names {@code javax.jms} classes, and the client must turn each into its Jakarta twin. */
class RefusalTest extends BrokerFixture {
    @Test
    void aClientIdInUse() throws Exception {
        connectAs("reader");
        assertThrows(InvalidClientIDException.class, () -> connectAs("reader"));
    }

    @Test
    void aSelectorThatOnlyTheBrokerCanFault() throws Exception {
        Session session = session();

        JMSException refusal = assertThrows(InvalidSelectorException.class,
                () -> session.createConsumer(QUEUE, "REGEX('(unclosed', name)"));

        assertTrue(refusal.getMessage().contains("position 7"), refusal.getMessage());
        send(session, QUEUE, List.of("the connection lives on"));
        assertHolds(QUEUE, List.of("the connection lives on"));
    }

    @Test
    void anUnknownSubscription() throws Exception {
        Session session = connectAs("reader").createSession();
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("never made"));
    }

    @Test
    void aSubscriptionInUse() throws Exception {
        Connection connection = connectAs("reader");
        Topic news = new ActiveMQTopic("news");
        connection.createSession().createDurableSubscriber(news, "all");
        Session other = connection.createSession();

        JMSException refusal = assertThrows(JMSException.class, () -> other.createDurableSubscriber(news, "all"));

        assertTrue(refusal.getMessage().contains("all"), refusal.getMessage());
    }

    @Test
    void aDeletedTemporaryQueue() throws Exception {
        TemporaryQueue deleted = session().createTemporaryQueue();
        deleted.delete();
        // A client that watches advisories would refuse the send itself.
        Session session = connect(url() + "?jms.watchTopicAdvisories=false").createSession();

        assertThrows(InvalidDestinationException.class, () -> send(session, deleted, List.of("too late")));
    }
}
