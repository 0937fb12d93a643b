package towline;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.ext.stomp.Frame;
import io.vertx.ext.stomp.StompClient;
import io.vertx.ext.stomp.StompClientConnection;
import io.vertx.ext.stomp.StompClientOptions;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Pattern;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages that cross between Vert.x's STOMP client and JMS. */
class StompTest extends BrokerFixture {
    private static final Vertx VERTX = Vertx.vertx();
    private static final String ORDERS = "/queue/orders";
    private static final String TEXT = "Grüße 🚢";
    private static final byte[] BYTES = {0, 1, -1};

    private final BlockingQueue<Frame> inbox = new LinkedBlockingQueue<>();
    private StompClientConnection stomp;

    @Override
    List<String> flags() {
        return List.of("--stomp", "127.0.0.1:0");
    }

    @BeforeEach
    void connectStomp() {
        // The fixture has waited for OpenWire's listener, which opens last.
        var listening = Pattern.compile("listening for STOMP on 127\\.0\\.0\\.1:(\\d+)").matcher(broker.log());
        int port = Integer.parseInt(listening.results().findFirst().orElseThrow().group(1));
        var options = new StompClientOptions().setHost("127.0.0.1").setPort(port).setAutoComputeContentLength(false);
        stomp = StompClient.create(VERTX, options).connect().await();
    }

    @AfterAll
    static void stopVertx() {
        VERTX.close().await();
    }

    private void subscribe(String destination, Map<String, String> headers) {
        stomp.subscribe(destination, new HashMap<>(headers), inbox::add).await();
    }

    private void post(String destination, Map<String, String> headers, Buffer body) {
        stomp.send(destination, new HashMap<>(headers), body).await();
    }

    @Test
    void headersBecomeJmsFieldsAndProperties() throws Exception {
        var headers = Map.of("correlation-id", "c:1", "type", "order", "priority", "7", "persistent", "true",
                "reply-to", "/topic/replies", "JMSXGroupID", "g", "weight", "12");
        post(ORDERS, headers, Buffer.buffer(TEXT));
        post(ORDERS, Map.of("content-length", "3"), Buffer.buffer(BYTES));

        MessageConsumer consumer = session().createConsumer(QUEUE);
        Message message = consumer.receive();
        assertEquals(
                List.of(TEXT, "c:1", "order", 7, DeliveryMode.PERSISTENT, new ActiveMQTopic("replies"), "g", "12"),
                List.of(text(message), message.getJMSCorrelationID(), message.getJMSType(), message.getJMSPriority(),
                        message.getJMSDeliveryMode(), message.getJMSReplyTo(), message.getStringProperty("JMSXGroupID"),
                        message.getObjectProperty("weight")));
        BytesMessage bytes = (BytesMessage) consumer.receive();
        byte[] body = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(body);
        assertArrayEquals(BYTES, body);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void jmsMessagesBecomeFrames(boolean compressed) throws Exception {
        Session session = connect(url() + "?jms.useCompression=" + compressed).createSession();
        MessageProducer producer = session.createProducer(QUEUE);
        Message text = session.createTextMessage(TEXT);
        text.setDoubleProperty("total", 1e7);
        text.setStringProperty("destination", "forged");
        text.setStringProperty("priority", "high");
        producer.send(text);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(BYTES);
        producer.send(bytes);

        subscribe(ORDERS, Map.of("ack", "client"));
        Frame first = inbox.take();
        assertEquals(List.of(TEXT, text.getJMSMessageID(), "1.0E7", "high"), List.of(first.getBodyAsString("UTF-8"),
                first.getHeader("message-id"), first.getHeader("total"), first.getHeader("priority")));
        assertNull(first.getHeader("content-length"));
        Frame second = inbox.take();
        assertArrayEquals(BYTES, second.getBodyAsByteArray());
        stomp.ack(second.getAck()).await();
        stomp.unsubscribe(ORDERS).await();
        assertHolds(QUEUE, List.of());
    }

    @Test
    void aMapCrossesAsJson() throws Exception {
        String json = "{\"map\":{\"entry\":{\"string\":\"count\",\"long\":3}}}";
        post(ORDERS, Map.of("transformation", "jms-map-json"), Buffer.buffer(json));
        Session session = session();
        MapMessage map = (MapMessage) session.createConsumer(QUEUE).receive();
        assertEquals(3L, map.getObject("count"));

        subscribe("/queue/back", Map.of("transformation", "jms-json"));
        session.createProducer(session.createQueue("back")).send(map);
        assertEquals(json, inbox.take().getBodyAsString());
    }

    @Test
    void eachSideRepliesToTheOthersTemporaryQueue() throws Exception {
        Session session = session();
        MessageProducer producer = session.createProducer(null);
        TemporaryQueue replies = session.createTemporaryQueue();
        subscribe("/temp-queue/replies", Map.of());
        post(ORDERS, Map.of("reply-to", "/temp-queue/replies"), Buffer.buffer("question"));

        Message counter = session.createTextMessage("counter-question");
        counter.setJMSReplyTo(replies);
        producer.send(session.createConsumer(QUEUE).receive().getJMSReplyTo(), counter);
        post(inbox.take().getHeader("reply-to"), Map.of(), Buffer.buffer("answer"));
        assertEquals("answer", text(session.createConsumer(replies).receive()));
    }
}
