package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.advisory.ConsumerEventSource;
import org.apache.activemq.advisory.ProducerEventSource;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.DestinationInfo;
import org.apache.activemq.command.RemoveInfo;
import org.apache.activemq.command.RemoveSubscriptionInfo;
import org.junit.jupiter.api.Test;

class AdvisoryTest extends BrokerFixture {
    private static final Topic TOPIC = new ActiveMQTopic("news");

    private MessageConsumer watch(Destination topic) throws JMSException {
        return session().createConsumer(topic);
    }

    private static <T> T subject(Message advisory, Class<T> type) {
        return assertInstanceOf(type, ((ActiveMQMessage) advisory).getDataStructure());
    }

    @Test
    void theEventSourcesCountConsumersAndProducers() throws Exception {
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        ConsumerEventSource consumers = new ConsumerEventSource(connect(), QUEUE);
        consumers.setConsumerListener(event -> events.add(event.getConsumerCount() + " consumers"));
        consumers.start();
        ProducerEventSource producers = new ProducerEventSource(connect(), QUEUE);
        producers.setProducerListener(event -> events.add(event.getProducerCount() + " producers"));
        producers.start();

        Session session = session();
        MessageConsumer consumer = session.createConsumer(QUEUE);
        assertEquals("1 consumers", events.take());
        session.createProducer(QUEUE);
        assertEquals("1 producers", events.take());
        consumer.close();
        assertEquals("0 consumers", events.take());
        session.close();
        assertEquals("0 producers", events.take());
    }

    @Test
    void aConsumerOfAPatternCountsForTheDestinationsThatItCovers() throws Exception {
        Session session = session();
        MessageConsumer advisories = watch(AdvisorySupport.getConsumerAdvisoryTopic(QUEUE));
        session.createConsumer(session.createQueue("*"));
        session.createConsumer(QUEUE);
        Message advisory = advisories.receive();
        while (!QUEUE.equals(subject(advisory, ConsumerInfo.class).getDestination())) {
            advisory = advisories.receive();
        }
        assertEquals(2, advisory.getIntProperty("consumerCount"));
    }

    @Test
    void aDurableSubscriptionIsReportedUntilItIsRemoved() throws Exception {
        MessageConsumer advisories = watch(AdvisorySupport.getConsumerAdvisoryTopic(TOPIC));
        Session session = connectAs("client").createSession();
        session.createDurableSubscriber(TOPIC, "name").close();
        session.unsubscribe("name");
        assertEquals("name", subject(advisories.receive(), ConsumerInfo.class).getSubscriptionName());
        subject(advisories.receive(), RemoveInfo.class);
        RemoveSubscriptionInfo removal = subject(advisories.receive(), RemoveSubscriptionInfo.class);
        assertEquals("client name", removal.getClientId() + " " + removal.getSubscriptionName());
    }

    @Test
    void anExpiredMessageIsReportedWithoutItsBody() throws Exception {
        MessageConsumer expired = watch(AdvisorySupport.getExpiredMessageTopic(QUEUE));
        MessageConsumer dead = watch(AdvisorySupport.getMessageDLQdAdvisoryTopic(new ActiveMQQueue("orders")));
        Session session = session();
        Message sent = session.createTextMessage("late");
        sent.setStringProperty("order", "7");
        session.createProducer(QUEUE).send(sent, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 200);

        Message advisory = expired.receive();
        assertEquals(sent.getJMSMessageID(), advisory.getStringProperty(AdvisorySupport.MSG_PROPERTY_MESSAGE_ID));
        assertEquals("localhost", advisory.getStringProperty(AdvisorySupport.MSG_PROPERTY_ORIGIN_BROKER_NAME));
        assertNull(subject(advisory, ActiveMQTextMessage.class).getText());
        assertEquals("7", subject(dead.receive(), ActiveMQTextMessage.class).getStringProperty("order"));
    }

    @Test
    void aTemporaryQueueIsReportedUntilItsConnectionEnds() throws Exception {
        MessageConsumer advisories = watch(AdvisorySupport.TEMP_QUEUE_ADVISORY_TOPIC);
        Destination temporary;
        try (Connection connection = connect()) {
            temporary = connection.createSession().createTemporaryQueue();
        }
        for (boolean isAdded : new boolean[] {true, false}) {
            DestinationInfo info = subject(advisories.receive(), DestinationInfo.class);
            assertEquals(temporary, info.getDestination());
            assertEquals(isAdded, info.isAddOperation());
        }
    }
}
