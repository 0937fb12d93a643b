package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

class TransactionTest extends BrokerFixture {
    private static final Queue INVOICES = new ActiveMQQueue("invoices");

    @Test
    void onlyCommittedSendsArrive() throws Exception {
        Session session = connect().createSession(Session.SESSION_TRANSACTED);
        send(session, QUEUE, List.of("rolled back"));
        session.rollback();
        send(session, QUEUE, List.of("first", "second"));
        assertHolds(QUEUE, List.of());

        session.commit();

        assertHolds(QUEUE, List.of("first", "second"));
    }

    @Test
    void aRolledBackReceiveIsRedelivered() throws Exception {
        send(session(), QUEUE, List.of("order"));
        Session session = connect().createSession(Session.SESSION_TRANSACTED);
        assertFalse(session.createConsumer(QUEUE).receive().getJMSRedelivered());

        session.rollback();
        session.close();

        Message again = session().createConsumer(QUEUE).receive();
        assertEquals("order", text(again));
        assertTrue(again.getJMSRedelivered());
    }

    @Test
    void aKillKeepsTheCommittedMoveAndUndoesTheOpenOne() throws Exception {
        send(session(), QUEUE, List.of("committed", "open"));
        Session session = connect(url() + "?jms.alwaysSyncSend=true").createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(QUEUE);
        send(session, INVOICES, receive(consumer, 1));
        session.commit();
        send(session, INVOICES, receive(consumer, 1));

        broker.killAndRestart();

        assertHolds(QUEUE, List.of("open"));
        assertHolds(INVOICES, List.of("committed"));
    }
}
