package towline;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MessagingTest extends BrokerFixture {
    @ParameterizedTest
    @ValueSource(strings = {"", "?jms.useCompression=true", "?wireFormat.tightEncodingEnabled=false"})
    void everyBodyTypeComesBackFromDisk(String options) throws Exception {
        byte[] bytes = new byte[300_000];
        new Random(1).nextBytes(bytes);
        String text = "nul \0, ship 🚢, lone \ud83d";
        Map<String, Object> entries = Map.of("count", 7, "price", 2.5, "name", "größe");
        Session session = connect(url() + options).createSession();
        Message plain = session.createMessage();
        BytesMessage bytesMessage = session.createBytesMessage();
        bytesMessage.writeBytes(bytes);
        MapMessage map = session.createMapMessage();
        for (var entry : entries.entrySet()) {
            map.setObject(entry.getKey(), entry.getValue());
        }
        StreamMessage stream = session.createStreamMessage();
        stream.writeLong(-1);
        stream.writeString("second");
        MessageProducer producer = session.createProducer(QUEUE);
        for (Message message : List.of(plain, session.createTextMessage(text),
                session.createTextMessage(), bytesMessage, map, stream, session.createObjectMessage("serialised"))) {
            producer.send(message);
        }

        broker.killAndRestart();

        MessageConsumer consumer = connect(url() + options).createSession().createConsumer(QUEUE);
        assertEquals(plain.getClass(), consumer.receive().getClass());
        assertEquals(text, text(consumer.receive()));
        assertNull(text(consumer.receive()));
        bytesMessage = (BytesMessage) consumer.receive();
        byte[] read = new byte[(int) bytesMessage.getBodyLength()];
        bytesMessage.readBytes(read);
        assertArrayEquals(bytes, read);
        assertEquals(entries, consumer.receive().getBody(Map.class));
        stream = (StreamMessage) consumer.receive();
        assertEquals(List.of(-1L, "second"), List.of(stream.readObject(), stream.readObject()));
        assertEquals("serialised", ((ObjectMessage) consumer.receive()).getObject());
    }

    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void headersAndPropertiesArriveAsSent(int mode) throws Exception {
        Map<String, Object> properties = Map.of("flag", true, "byte", (byte) 1, "short", (short) 2, "int", 3,
                "long", 4L, "float", 5.5f, "double", 6.5, "text", "größe");
        Session session = session();
        Message sent = session.createMessage();
        sent.setJMSCorrelationID("correlation");
        sent.setJMSType("type");
        sent.setJMSReplyTo(session.createTopic("replies"));
        for (var property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        session.createProducer(QUEUE).send(sent, mode, 7, 3_600_000);

        Message received = session().createConsumer(QUEUE).receive();

        assertEquals(headers(sent), headers(received));
        for (var property : properties.entrySet()) {
            assertEquals(property.getValue(), received.getObjectProperty(property.getKey()));
        }
    }

    private static List<Object> headers(Message message) throws JMSException {
        return List.of(message.getJMSMessageID(), message.getJMSDestination(), message.getJMSDeliveryMode(),
                message.getJMSPriority(), message.getJMSTimestamp(), message.getJMSExpiration(),
                message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo());
    }

    @Test
    void aReplyReachesATemporaryQueue() throws Exception {
        Session server = session();
        MessageConsumer requests = server.createConsumer(QUEUE);
        MessageProducer responder = server.createProducer(null);
        Session client = session();
        MessageProducer requester = client.createProducer(QUEUE);
        // A new queue each time, because the server may reply only once it has been told of the queue.
        for (String number : numbers(0, 50)) {
            TemporaryQueue replies = client.createTemporaryQueue();
            Message request = client.createTextMessage(number);
            request.setJMSReplyTo(replies);
            requester.send(request);

            Message asked = requests.receive();
            responder.send(asked.getJMSReplyTo(), server.createTextMessage("re " + text(asked)));

            try (MessageConsumer consumer = client.createConsumer(replies)) {
                assertEquals("re " + number, text(consumer.receive()));
            }
            replies.delete();
        }
    }
}
