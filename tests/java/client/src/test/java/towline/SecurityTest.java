package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Logins and rights over {@code ssl://}, with the stores that {@code keytool} makes. */
class SecurityTest extends BrokerFixture {
    private static final String STORE_PASSWORD = "store-secret";
    private static final String SUBJECT =
            "CN=billing, OU=Finance, O=Example, ST=Bayern, C=DE, EMAILADDRESS=billing@example.org";
    private static final String CONFIG = """
            destinations = ["orders"]
            groups = { staff = ["shop", "billing"] }
            grant = [{ destination = "orders", read = "staff", write = "staff" }]

            [[tls-listener]]
            protocol = "openwire"
            address = "127.0.0.1:0"
            keystore = "server.p12"
            keystore-password = "store-secret"
            client-certificates = "required"
            truststore = "trust.p12"
            truststore-password = "store-secret"

            [[user]]
            name = "shop"
            password-hash = "%s"

            [[user]]
            name = "billing"
            certificate-subject = "%s"
            """;

    @TempDir
    static Path files;

    @BeforeAll
    static void writeFiles() throws Exception {
        KeyStore trust = KeyStore.getInstance("PKCS12");
        trust.load(null, null);
        certify("server", "CN=localhost", trust);
        certify("client", SUBJECT, trust);
        try (OutputStream file = Files.newOutputStream(files.resolve("trust.p12"))) {
            trust.store(file, STORE_PASSWORD.toCharArray());
        }
        String hash = run("right horse", System.getProperty("towline.binary"), "hash-password").trim();
        Files.writeString(files.resolve("towline.toml"), CONFIG.formatted(hash, SUBJECT));
    }

    private static void certify(String party, String subject, KeyStore trust) throws Exception {
        Path store = files.resolve(party + ".p12");
        run("", Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-J-XX:TieredStopAtLevel=1",
                "-genkeypair", "-keyalg", "EC", "-alias", party, "-dname", subject, "-ext", "san=ip:127.0.0.1",
                "-keystore", store.toString(), "-storepass", STORE_PASSWORD);
        trust.setCertificateEntry(party,
                KeyStore.getInstance(store.toFile(), STORE_PASSWORD.toCharArray()).getCertificate(party));
    }

    private static String run(String input, String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        try (OutputStream stdin = process.getOutputStream()) {
            stdin.write(input.getBytes(StandardCharsets.UTF_8));
        }
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, process.waitFor(), output);
        return output;
    }

    @Override
    List<String> flags() {
        return List.of("--config", files.resolve("towline.toml").toString());
    }

    private ActiveMQSslConnectionFactory factory(boolean showsCertificate) throws Exception {
        String address = Pattern.compile("over TLS on (\\S+)").matcher(broker.log()).results().findFirst()
                .orElseThrow().group(1);
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory("ssl://" + address);
        factory.setTrustStore(files.resolve("trust.p12").toString());
        factory.setTrustStorePassword(STORE_PASSWORD);
        if (showsCertificate) {
            factory.setKeyStore(files.resolve("client.p12").toString());
            factory.setKeyStorePassword(STORE_PASSWORD);
        }
        return factory;
    }

    @Test
    void aPasswordOrACertificateProvesTheUser() throws Exception {
        Session shop = started(factory(true).createConnection("shop", "right horse")).createSession();
        Session billing = started(factory(true).createConnection()).createSession();
        send(shop, QUEUE, List.of("by password"));
        send(billing, QUEUE, numbers(0, 200));
        MessageConsumer consumer = billing.createConsumer(QUEUE);
        assertEquals("shop", consumer.receive().getStringProperty("JMSXUserID"));
        assertEquals("billing", consumer.receive().getStringProperty("JMSXUserID"));
        assertIterableEquals(numbers(1, 200), receive(consumer, 199));
    }

    @Test
    void refusalsAreSecurityExceptions() throws Exception {
        Connection guessing = factory(true).createConnection("shop", "wrong horse");
        assertThrows(JMSSecurityException.class, () -> started(guessing));
        Session session = started(factory(true).createConnection()).createSession();
        assertThrows(JMSSecurityException.class, () -> session.createConsumer(new ActiveMQQueue("payroll")));
        assertThrows(JMSSecurityException.class, () -> send(session, new ActiveMQQueue("payroll"), List.of("raise")));
        send(session, QUEUE, List.of("still served"));
    }

    @Test
    void aPasswordDoesNotMakeUpForAMissingCertificate() throws Exception {
        ActiveMQSslConnectionFactory factory = factory(false);
        assertThrows(JMSException.class, () -> started(factory.createConnection("shop", "right horse")));
        broker.awaitLog("TLS handshake: peer sent no certificates");
    }
}
