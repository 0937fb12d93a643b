package towline;

import jakarta.jms.JMSException;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.Set;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** Adds XA connections to the broker fixture. */
abstract class XaFixture extends BrokerFixture {
    XAConnection connectXa(String url) throws JMSException {
        return started(new ActiveMQXAConnectionFactory(url).createXAConnection());
    }

    /** An XA session on a new connection. */
    XASession xaSession() throws JMSException {
        return connectXa(url()).createXASession();
    }

    /** The branches that the broker holds prepared. */
    Set<Xid> prepared() throws JMSException, XAException {
        try (XAConnection connection = connectXa(url())) {
            XAResource resource = connection.createXASession().getXAResource();
            return Set.of(resource.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN));
        }
    }
}
