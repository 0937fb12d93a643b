package towline;

import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_CRON;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_DELAY;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_ID;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_PERIOD;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_REPEAT;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_END_TIME;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVE;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVEALL;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_ACTION_START_TIME;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

class SchedulerTest extends BrokerFixture {
    private static final long HOUR = 3_600_000;

    private static void send(Session session, Destination to, Message message, Map<String, Object> properties) throws JMSException {
        for (var property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        session.createProducer(to).send(message);
    }

    private static void schedule(Session session, String text, Map<String, Object> plan) throws JMSException {
        send(session, QUEUE, session.createTextMessage(text), plan);
    }

    private static void ask(Session session, Destination replyTo, Map<String, Object> request) throws JMSException {
        Message message = session.createMessage();
        message.setJMSReplyTo(replyTo);
        send(session, session.createTopic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION), message, request);
    }

    /** The jobs' ids by their texts. */
    private static Map<String, String> browse(Session session) throws JMSException {
        Destination listing = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(listing);
        ask(session, listing, Map.of(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_BROWSE));
        send(session, listing, List.of("end"));
        Map<String, String> jobs = new TreeMap<>();
        for (Message job = consumer.receive(); !text(job).equals("end"); job = consumer.receive()) {
            jobs.put(text(job), job.getStringProperty(AMQ_SCHEDULED_ID));
        }
        return jobs;
    }

    @Test
    void jobsAreBrowsedAndRemoved() throws Exception {
        Session session = session();
        schedule(session, "soon", Map.of(AMQ_SCHEDULED_DELAY, HOUR));
        schedule(session, "later", Map.of(AMQ_SCHEDULED_DELAY, 3 * HOUR));
        schedule(session, "yearly", Map.of(AMQ_SCHEDULED_CRON, "0 0 1 1 *"));
        Map<String, String> jobs = browse(session);
        assertEquals(Set.of("soon", "later", "yearly"), jobs.keySet());

        ask(session, null, Map.of(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_REMOVE, AMQ_SCHEDULED_ID, jobs.get("yearly")));
        String end = Long.toString(System.currentTimeMillis() + 2 * HOUR);
        ask(session, null, Map.of(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_REMOVEALL, AMQ_SCHEDULER_ACTION_START_TIME, "0",
                AMQ_SCHEDULER_ACTION_END_TIME, end));
        broker.killAndRestart();
        assertEquals(Map.of("later", jobs.get("later")), browse(session()));
    }

    @Test
    void onlyACommittedSendIsScheduled() throws Exception {
        Session session = connect().createSession(Session.SESSION_TRANSACTED);
        schedule(session, "dropped", Map.of(AMQ_SCHEDULED_DELAY, 1));
        session.rollback();
        schedule(session, "kept", Map.of(AMQ_SCHEDULED_DELAY, 100));
        session.commit();
        assertEquals("kept", text(session().createConsumer(QUEUE).receive()));
    }

    @Test
    void aCronExpressionThatNeverComesFailsThatSendAlone() throws Exception {
        Session session = session();
        assertThrows(JMSException.class, () -> schedule(session, "never", Map.of(AMQ_SCHEDULED_CRON, "0 0 30 2 *")));
        send(session, QUEUE, List.of("next"));
        assertHolds(QUEUE, List.of("next"));
    }

    @Test
    void aFailoverConsumerGetsASeriesAcrossARestart() throws Exception {
        Session session = connect(failoverUrl(broker.port())).createSession();
        MessageConsumer consumer = session.createConsumer(QUEUE);
        schedule(session, "tick", Map.of(AMQ_SCHEDULED_PERIOD, 100, AMQ_SCHEDULED_REPEAT, 1000));
        consumer.receive();
        broker.killAndRestart();
        send(session, QUEUE, List.of("restarted"));
        while (text(consumer.receive()).equals("tick")) {
            // These may have been made before the kill.
        }
        assertEquals(List.of("tick", "tick"), receive(consumer, 2));
    }
}
