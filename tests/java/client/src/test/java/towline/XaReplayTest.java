package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Queue;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import javax.transaction.xa.XAResource;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The broker prepares or commits a branch, its reply is lost, and the failover client replays the branch. */
class XaReplayTest extends XaFixture {
    @ParameterizedTest
    @CsvSource({"prepare, 0, false", "prepare, 1, true", "commit, 0, true", "commit, 1, false", "commit, 1, true"})
    void theBranchTakesEffectOnce(String unanswered, int sends, boolean isKilled) throws Exception {
        XATransactionId branch = new XATransactionId();
        branch.setGlobalTransactionId(new byte[] {1});
        branch.setBranchQualifier(new byte[] {2});
        LossyProxy.Meanwhile meanwhile = isKilled ? broker::killAndRestart : () -> {};
        send(session(), QUEUE, List.of("order"));

        Queue shipped = session().createQueue("shipped");
        try (LossyProxy proxy = new LossyProxy(broker.port(), background);
                XAConnection connection = connectXa(failoverUrl(proxy.port()))) {
            XASession session = connection.createXASession();
            XAResource resource = session.getXAResource();
            resource.start(branch, XAResource.TMNOFLAGS);
            session.createConsumer(QUEUE).receive();
            send(session, shipped, numbers(0, sends));
            resource.end(branch, XAResource.TMSUCCESS);

            Future<Void> loss = unanswered.equals("prepare") ? proxy.loseNextReply(meanwhile) : null;
            assertEquals(XAResource.XA_OK, resource.prepare(branch));
            loss = unanswered.equals("commit") ? proxy.loseNextReply(meanwhile) : loss;
            resource.commit(branch, false);
            loss.get();
        }
        assertEquals(Set.of(), prepared());
        assertHolds(QUEUE, List.of());
        assertHolds(shipped, numbers(0, sends));
    }
}
