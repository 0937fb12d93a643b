package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.DeliveryMode;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

class RestartTest extends BrokerFixture {
    private static final Topic NEWS = new ActiveMQTopic("news");

    @Test
    void sigtermExitsCleanlyAndKeepsWhatWasNotAcknowledged() throws Exception {
        send(session(), QUEUE, numbers(0, 20));
        Session session = connect(url() + "?jms.sendAcksAsync=false").createSession();
        assertEquals(numbers(0, 5), receive(session.createConsumer(QUEUE), 5));

        assertEquals(0, broker.terminate());
        broker.start();

        assertHolds(QUEUE, numbers(5, 20));
    }

    @Test
    void durableSubscriptionsKeepTheirPlaceAndSelector() throws Exception {
        Session subscriber = connectAs("reader").createSession(Session.SESSION_TRANSACTED);
        subscriber.createDurableSubscriber(NEWS, "urgent", "JMSPriority > 4", false).close();
        MessageConsumer all = subscriber.createDurableSubscriber(NEWS, "all");
        send(session(), NEWS, List.of("read", "unread"));
        assertEquals(List.of("read"), receive(all, 1));
        subscriber.commit();

        broker.killAndRestart();
        Session publisher = session();
        publisher.createProducer(NEWS).send(publisher.createTextMessage("alarm"), DeliveryMode.PERSISTENT, 5, 0);

        subscriber = connectAs("reader").createSession();
        assertEquals(List.of("unread", "alarm"), receive(subscriber.createDurableSubscriber(NEWS, "all"), 2));
        MessageConsumer urgent = subscriber.createDurableSubscriber(NEWS, "urgent", "JMSPriority > 4", false);
        assertEquals(List.of("alarm"), receive(urgent, 1));
    }

    @Test
    void anUnsubscribedSubscriptionStaysGone() throws Exception {
        Session subscriber = connectAs("reader").createSession();
        subscriber.createDurableSubscriber(NEWS, "all").close();
        send(session(), NEWS, List.of("old"));
        subscriber.unsubscribe("all");

        broker.killAndRestart();

        MessageConsumer anew = connectAs("reader").createSession().createDurableSubscriber(NEWS, "all");
        send(session(), NEWS, List.of("new"));
        assertEquals(List.of("new"), receive(anew, 1));
    }
}
