package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.XASession;
import jakarta.transaction.RollbackException;
import jakarta.transaction.TransactionManager;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import javax.sql.XAConnection;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.h2.jdbcx.JdbcDataSource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Narayana's transactions over the broker and an H2 database. */
class JtaTest extends XaFixture {
    private static final List<String> ORDER = List.of("order");

    private static TransactionManager manager;

    private final JdbcDataSource database = new JdbcDataSource();
    private XAConnection databaseBranch;

    /** What the transaction does with an order, besides recording it in the database. */
    enum Work {
        SEND,
        RECEIVE
    }

    @BeforeAll
    static void startManager(@TempDir Path log) throws Exception {
        manager = Narayana.start(log);
    }

    @BeforeEach
    void createDatabase() throws SQLException {
        // It lasts until its last connection is closed.
        database.setURL("jdbc:h2:mem:" + UUID.randomUUID());
        databaseBranch = database.getXAConnection();
        try (Connection connection = database.getConnection(); Statement statement = connection.createStatement()) {
            statement.execute("CREATE TABLE orders (name VARCHAR)");
        }
    }

    @AfterEach
    void dropDatabase() throws SQLException {
        databaseBranch.close();
    }

    @ParameterizedTest
    @EnumSource
    void aCommitChangesBoth(Work work) throws Exception {
        begin(work);
        manager.commit();
        assertOutcome(work, true);
    }

    @ParameterizedTest
    @EnumSource
    void aRollbackChangesNeither(Work work) throws Exception {
        begin(work);
        manager.rollback();
        assertOutcome(work, false);
    }

    @ParameterizedTest
    @EnumSource
    void recoveryFinishesACommitThatTheBrokerMissed(Work work) throws Exception {
        begin(work);
        killBrokerOncePrepared(true);
        manager.commit();

        assertEquals(ORDER, rows());
        restartAndRecover();
        assertOutcome(work, true);
    }

    @ParameterizedTest
    @EnumSource
    void recoveryFinishesARollbackThatTheBrokerMissed(Work work) throws Exception {
        begin(work);
        killBrokerOncePrepared(false);
        assertThrows(RollbackException.class, manager::commit);

        restartAndRecover();
        assertOutcome(work, false);
    }

    private void begin(Work work) throws Exception {
        if (work == Work.RECEIVE) {
            send(session(), QUEUE, ORDER);
        }
        XASession session = xaSession();
        Connection connection = databaseBranch.getConnection();
        manager.begin();
        manager.getTransaction().enlistResource(session.getXAResource());
        manager.getTransaction().enlistResource(databaseBranch.getXAResource());
        if (work == Work.RECEIVE) {
            assertEquals(ORDER, receive(session.createConsumer(QUEUE), 1));
        } else {
            send(session, QUEUE, ORDER);
        }
        try (Statement statement = connection.createStatement()) {
            statement.execute("INSERT INTO orders VALUES ('order')");
        }
    }

    /** Enlists a participant that is asked to prepare last. It kills the broker, and then votes. */
    private void killBrokerOncePrepared(boolean agrees) throws Exception {
        InvocationHandler participant = (self, method, arguments) -> switch (method.getName()) {
            case "prepare" -> {
                broker.kill();
                if (!agrees) {
                    throw new XAException(XAException.XA_RBROLLBACK);
                }
                yield XAResource.XA_RDONLY;
            }
            case "equals", "isSameRM" -> self == arguments[0];
            case "hashCode" -> System.identityHashCode(self);
            case "setTransactionTimeout" -> false;
            default -> null;
        };
        Class<?>[] types = {XAResource.class};
        Object resource = Proxy.newProxyInstance(getClass().getClassLoader(), types, participant);
        manager.getTransaction().enlistResource((XAResource) resource);
    }

    private void restartAndRecover() throws Exception {
        broker.start();
        assertEquals(1, prepared().size());
        assertHolds(QUEUE, List.of());
        while (!prepared().isEmpty()) {
            Narayana.recover(xaSession().getXAResource(), databaseBranch.getXAResource());
        }
    }

    private void assertOutcome(Work work, boolean isCommitted) throws Exception {
        // Its consumer would take a message that has come back.
        closeConnections();
        assertEquals(Set.of(), prepared());
        assertEquals(isCommitted ? ORDER : List.of(), rows());
        assertHolds(QUEUE, isCommitted == (work == Work.SEND) ? ORDER : List.of());
    }

    private List<String> rows() throws SQLException {
        try (Connection connection = database.getConnection();
                Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("SELECT name FROM orders")) {
            List<String> names = new ArrayList<>();
            while (rows.next()) {
                names.add(rows.getString(1));
            }
            return names;
        }
    }
}
