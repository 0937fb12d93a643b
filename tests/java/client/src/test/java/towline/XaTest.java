package towline;

import static javax.transaction.xa.XAException.XAER_NOTA;
import static javax.transaction.xa.XAException.XAER_PROTO;
import static javax.transaction.xa.XAResource.TMFAIL;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static javax.transaction.xa.XAResource.XA_OK;
import static javax.transaction.xa.XAResource.XA_RDONLY;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** XA, with the test in the place of a transaction manager. */
class XaTest extends XaFixture {
    private static final Queue INVOICES = new ActiveMQQueue("invoices");
    private static final Topic NEWS = new ActiveMQTopic("news");

    /** The client keeps branches by their id in a static table, so no two tests may share one. */
    private final String global = UUID.randomUUID().toString();
    private final Xid first = xid(1, "first");
    private final Xid second = xid(1, "second");

    @Test
    void aSendAppearsOnlyWithTheSecondPhase() throws Exception {
        XASession session = xaSession();
        sendIn(first, TMNOFLAGS, session, "a");
        assertEquals(XA_OK, session.getXAResource().prepare(first));
        assertHolds(QUEUE, List.of());

        session.getXAResource().commit(first, false);
        assertHolds(QUEUE, List.of("a"));
        assertEquals(Set.of(), prepared());
    }

    @Test
    void aOnePhaseCommitSurvivesAKill() throws Exception {
        send(session(), QUEUE, numbers(0, 3));
        XASession session = xaSession();
        moveIn(first, session, 2);
        session.getXAResource().commit(first, true);

        broker.killAndRestart();

        assertHolds(QUEUE, numbers(2, 3));
        assertHolds(INVOICES, numbers(0, 2));
    }

    @Test
    void aSuspendedBranchIsResumedAfterAnotherHasEnded() throws Exception {
        XASession session = xaSession();
        XAResource resource = session.getXAResource();
        resource.start(first, TMNOFLAGS);
        send(session, QUEUE, List.of("before"));
        resource.end(first, TMSUSPEND);

        resource.start(second, TMNOFLAGS);
        send(session, QUEUE, List.of("failed"));
        resource.end(second, TMFAIL);
        resource.rollback(second);

        sendIn(first, TMRESUME, session, "after");
        resource.commit(first, true);
        assertHolds(QUEUE, List.of("before", "after"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void workJoinedFromASecondConnectionSharesTheOutcome(boolean commits) throws Exception {
        send(session(), QUEUE, List.of("order"));
        XASession starter = xaSession();
        starter.getXAResource().start(first, TMNOFLAGS);
        send(starter, INVOICES, List.of("started"));
        starter.getXAResource().end(first, TMSUCCESS);

        try (XAConnection connection = connectXa(url())) {
            XASession joiner = connection.createXASession();
            assertTrue(joiner.getXAResource().isSameRM(starter.getXAResource()));
            joiner.getXAResource().start(first, TMJOIN);
            send(joiner, INVOICES, receive(joiner.createConsumer(QUEUE), 1));
            joiner.getXAResource().end(first, TMSUCCESS);

            assertEquals(XA_OK, starter.getXAResource().prepare(first));
            finish(starter.getXAResource(), first, commits);
        }
        assertHolds(QUEUE, commits ? List.of() : List.of("order"));
        assertHolds(INVOICES, commits ? List.of("started", "order") : List.of());
    }

    @Test
    void aBranchWithoutWorkVotesReadOnlyAndIsOver() throws Exception {
        XAResource resource = xaSession().getXAResource();
        resource.start(first, TMNOFLAGS);
        resource.end(first, TMSUCCESS);

        assertEquals(XA_RDONLY, resource.prepare(first));
        assertEquals(Set.of(), prepared());
        assertFails(XAER_NOTA, () -> resource.commit(first, false));
    }

    @Test
    void aRollbackAfterPrepareRedelivers() throws Exception {
        send(session(), QUEUE, List.of("order"));
        try (XAConnection connection = connectXa(url())) {
            XASession session = connection.createXASession();
            moveIn(first, session, 1);
            session.getXAResource().prepare(first);
            session.getXAResource().rollback(first);
        }

        Message again = session().createConsumer(QUEUE).receive();
        assertEquals("order", text(again));
        assertTrue(again.getJMSRedelivered());
        assertHolds(INVOICES, List.of());
    }

    @Test
    void aConsumerThatStaysOpenGetsWhatWasRolledBackOnce() throws Exception {
        send(session(), QUEUE, numbers(0, 2));
        try (XAConnection connection = connectXa(url() + "?jms.redeliveryPolicy.initialRedeliveryDelay=0")) {
            XASession session = connection.createXASession();
            MessageConsumer consumer = session.createConsumer(QUEUE);
            for (Xid branch : List.of(first, second)) {
                session.getXAResource().start(branch, TMNOFLAGS);
                assertEquals(numbers(0, 2), receive(consumer, 2));
                session.getXAResource().end(branch, TMSUCCESS);
                session.getXAResource().prepare(branch);
                finish(session.getXAResource(), branch, branch == second);
            }
        }
        assertHolds(QUEUE, List.of());
        assertHolds(new ActiveMQQueue("ActiveMQ.DLQ"), List.of());
    }

    @Test
    void recoverListsExactlyThePreparedBranchesByTheirWholeId() throws Exception {
        byte[] longest = new byte[Xid.MAXBQUALSIZE];
        Arrays.fill(longest, (byte) 0xFF);
        Set<Xid> branches = Set.of(first, xid(2, "first"), xid(1, ""), xid(-2, longest));
        XASession session = xaSession();
        for (Xid branch : branches) {
            sendIn(branch, TMNOFLAGS, session, "prepared");
            session.getXAResource().prepare(branch);
        }
        sendIn(second, TMNOFLAGS, session, "only ended");

        assertEquals(branches, prepared());
        broker.killAndRestart();
        assertEquals(branches, prepared());
    }

    @Test
    void aClosedConnectionTakesOnlyItsUnpreparedBranchesWithIt() throws Exception {
        try (XAConnection connection = connectXa(url())) {
            XASession session = connection.createXASession();
            sendIn(first, TMNOFLAGS, session, "prepared");
            session.getXAResource().prepare(first);
            sendIn(second, TMNOFLAGS, session, "only ended");
        }

        XAResource other = xaSession().getXAResource();
        assertFails(XAER_NOTA, () -> other.prepare(second));
        other.commit(first, false);
        assertHolds(QUEUE, List.of("prepared"));
    }

    /** The broker decides nothing heuristically, so it takes "forget" for a rollback, as ActiveMQ does. */
    @Test
    void aForgottenBranchStaysGone() throws Exception {
        XASession session = xaSession();
        sendIn(first, TMNOFLAGS, session, "forgotten");
        session.getXAResource().prepare(first);

        session.getXAResource().forget(first);
        assertEquals(Set.of(), prepared());

        broker.killAndRestart();
        assertEquals(Set.of(), prepared());
        assertHolds(QUEUE, List.of());
    }

    @Test
    void anUnknownBranchIsRefusedByEveryCall() throws Exception {
        XAResource resource = xaSession().getXAResource();
        assertFails(XAER_NOTA, () -> resource.prepare(first));
        assertFails(XAER_NOTA, () -> resource.commit(first, true));
        assertFails(XAER_NOTA, () -> resource.commit(first, false));
        assertFails(XAER_NOTA, () -> resource.rollback(first));
        assertFails(XAER_NOTA, () -> resource.forget(first));
    }

    @Test
    void aCallOutOfTurnIsRefusedAndHarmsNothing() throws Exception {
        XASession session = xaSession();
        XAResource resource = session.getXAResource();
        sendIn(first, TMNOFLAGS, session, "a");

        assertFails(XAER_PROTO, () -> resource.commit(first, false));
        assertEquals(XA_OK, resource.prepare(first));
        resource.commit(first, false);
        assertFails(XAER_NOTA, () -> resource.commit(first, false));
        assertFails(XAER_NOTA, () -> resource.rollback(first));

        assertHolds(QUEUE, List.of("a"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPreparedBranchWaitsThroughKillsAndSoDoesItsOutcome(boolean commits) throws Exception {
        send(session(), QUEUE, numbers(0, 5));
        XASession session = xaSession();
        moveIn(first, session, 3);
        session.getXAResource().prepare(first);
        sendIn(second, TMNOFLAGS, session, "only ended");

        broker.killAndRestart();
        broker.killAndRestart();
        assertEquals(Set.of(first), prepared());
        assertHolds(QUEUE, numbers(3, 5));
        assertHolds(INVOICES, List.of());
        finish(xaSession().getXAResource(), first, commits);

        assertEquals(0, broker.terminate());
        broker.start();
        assertEquals(Set.of(), prepared());
        assertHolds(QUEUE, commits ? List.of() : numbers(0, 3));
        assertHolds(INVOICES, commits ? numbers(0, 3) : List.of());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anOutcomeIsOnDiskOnceItIsConfirmed(boolean commits) throws Exception {
        send(session(), QUEUE, numbers(0, 2));
        XASession session = xaSession();
        moveIn(first, session, 2);
        session.getXAResource().prepare(first);
        finish(session.getXAResource(), first, commits);

        broker.killAndRestart();

        assertEquals(Set.of(), prepared());
        assertHolds(QUEUE, commits ? List.of() : numbers(0, 2));
        assertHolds(INVOICES, commits ? numbers(0, 2) : List.of());
    }

    @Test
    void aPreparedPublicationReachesADurableSubscriptionAfterAKill() throws Exception {
        connectAs("reader").createSession().createDurableSubscriber(NEWS, "all").close();
        XASession session = xaSession();
        session.getXAResource().start(first, TMNOFLAGS);
        send(session, NEWS, List.of("prepared"));
        session.getXAResource().end(first, TMSUCCESS);
        session.getXAResource().prepare(first);

        broker.killAndRestart();
        xaSession().getXAResource().commit(first, false);

        send(session(), NEWS, List.of("later"));
        Session subscriber = connectAs("reader").createSession();
        assertEquals(List.of("prepared", "later"), receive(subscriber.createDurableSubscriber(NEWS, "all"), 2));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPreparedReceiptFromADurableSubscriptionWaitsThroughAKill(boolean commits) throws Exception {
        XASession session = connectXa(url() + "?jms.clientID=reader").createXASession();
        MessageConsumer consumer = session.createDurableSubscriber(NEWS, "all");
        send(session(), NEWS, List.of("read"));
        session.getXAResource().start(first, TMNOFLAGS);
        assertEquals(List.of("read"), receive(consumer, 1));
        session.getXAResource().end(first, TMSUCCESS);
        session.getXAResource().prepare(first);

        broker.killAndRestart();
        finish(xaSession().getXAResource(), first, commits);

        send(session(), NEWS, List.of("later"));
        MessageConsumer again = connectAs("reader").createSession().createDurableSubscriber(NEWS, "all");
        assertEquals(commits ? "later" : "read", text(again.receive()));
    }

    @Test
    void underFailoverTheSameSessionCommitsAfterAKill() throws Exception {
        send(session(), QUEUE, numbers(0, 2));
        try (XAConnection connection = connectXa(failoverUrl(broker.port()))) {
            XASession session = connection.createXASession();
            moveIn(first, session, 1);
            session.getXAResource().prepare(first);

            broker.killAndRestart();
            session.getXAResource().commit(first, false);
        }
        assertEquals(Set.of(), prepared());
        assertHolds(QUEUE, numbers(1, 2));
        assertHolds(INVOICES, numbers(0, 1));
    }

    private Xid xid(int format, String qualifier) {
        return xid(format, qualifier.getBytes(StandardCharsets.UTF_8));
    }

    private Xid xid(int format, byte[] qualifier) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(format);
        xid.setGlobalTransactionId(global.getBytes(StandardCharsets.UTF_8));
        xid.setBranchQualifier(qualifier);
        return xid;
    }

    private static void sendIn(Xid branch, int flags, XASession session, String text) throws Exception {
        session.getXAResource().start(branch, flags);
        send(session, QUEUE, List.of(text));
        session.getXAResource().end(branch, TMSUCCESS);
    }

    /** Receives orders, and sends an invoice for each. */
    private static void moveIn(Xid branch, XASession session, int count) throws Exception {
        session.getXAResource().start(branch, TMNOFLAGS);
        send(session, INVOICES, receive(session.createConsumer(QUEUE), count));
        session.getXAResource().end(branch, TMSUCCESS);
    }

    private static void finish(XAResource resource, Xid branch, boolean commits) throws XAException {
        if (commits) {
            resource.commit(branch, false);
        } else {
            resource.rollback(branch);
        }
    }

    private static void assertFails(int errorCode, Executable call) {
        assertEquals(errorCode, assertThrows(XAException.class, call).errorCode);
    }
}
