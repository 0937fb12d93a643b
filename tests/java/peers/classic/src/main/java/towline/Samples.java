package towline;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;

/**
 * Sends or checks the sample messages that the test bed's {@code java} module lists.
 *
 * <p>Usage: {@code send URL QUEUE COMPRESSED} or {@code check URL QUEUE}.
 */
final class Samples {
    private static final String TEXT = "Grüße \0 😀";
    private static final int PRIORITY = 7;
    private static final long TIME_TO_LIVE_MS = 3_600_000;
    private static final long PATIENCE_MS = 30_000;

    private static final List<Map.Entry<String, Object>> VALUES = List.of(
            Map.entry("boolean", true),
            Map.entry("byte", (byte) -8),
            Map.entry("short", (short) -1_600),
            Map.entry("int", -320_000),
            Map.entry("long", -6_400_000_000L),
            Map.entry("float", 1.5f),
            Map.entry("double", -2.25),
            // Java writes these as modified UTF-8 but reads them as UTF-8, so it garbles its own NULs and emoji.
            Map.entry("string", "Grüße €"),
            Map.entry("longString", "x".repeat(10_000)),
            Map.entry("char", 'é'),
            Map.entry("bytes", new byte[] {0, 1, -1}));
    /** JMS allows the rest in bodies only. */
    private static final List<Map.Entry<String, Object>> PROPERTIES = VALUES.subList(0, 9);

    public static void main(String[] arguments) throws JMSException {
        boolean sending = arguments[0].equals("send");
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(arguments[1]);
        factory.setUseCompression(sending && Boolean.parseBoolean(arguments[3]));
        factory.setTrustedPackages(List.of("java.lang"));
        List<String> differences = List.of();
        try (Connection connection = factory.createConnection()) {
            connection.start();
            // A commit is confirmed, so the next check cannot get these messages again.
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            if (sending) {
                send(session, arguments[2]);
            } else {
                differences = check(session, arguments[2]);
            }
            session.commit();
        }
        differences.forEach(System.out::println);
        System.exit(differences.isEmpty() ? 0 : 1);
    }

    private static void send(Session session, String queue) throws JMSException {
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        for (Message sample : samples(session)) {
            producer.send(sample, DeliveryMode.PERSISTENT, PRIORITY, TIME_TO_LIVE_MS);
        }
    }

    private static List<String> check(Session session, String queue) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        List<String> differences = new ArrayList<>();
        for (Message sample : samples(session)) {
            Message received = consumer.receive(PATIENCE_MS);
            if (received == null) {
                differences.add(sample.getJMSType() + ": did not arrive");
                break;
            }
            Map<String, String> expected = describe(asReceived(sample, session, queue));
            Map<String, String> actual = describe(received);
            Set<String> aspects = new TreeSet<>(expected.keySet());
            aspects.addAll(actual.keySet());
            for (String aspect : aspects) {
                if (!Objects.equals(expected.get(aspect), actual.get(aspect))) {
                    differences.add("%s: %s should be %.200s, but is %.200s"
                            .formatted(sample.getJMSType(), aspect, expected.get(aspect), actual.get(aspect)));
                }
            }
        }
        return differences;
    }

    private static List<Message> samples(Session session) throws JMSException {
        BytesMessage bytes = session.createBytesMessage();
        for (int value = 0; value < 256; value++) {
            bytes.writeByte((byte) value);
        }
        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        for (var value : VALUES) {
            map.setObject(value.getKey(), value.getValue());
            stream.writeObject(value.getValue());
        }
        return List.of(
                label(session, "empty", session.createMessage()),
                label(session, "text", session.createTextMessage(TEXT)),
                label(session, "long text", session.createTextMessage("é".repeat(100_000))),
                label(session, "bytes", bytes),
                label(session, "map", map),
                label(session, "stream", stream),
                label(session, "object", session.createObjectMessage("towline")));
    }

    private static Message label(Session session, String type, Message message) throws JMSException {
        message.setJMSType(type);
        message.setJMSCorrelationID("order-7");
        message.setJMSReplyTo(session.createQueue("replies"));
        message.setStringProperty("JMSXGroupID", "group-1");
        message.setIntProperty("JMSXGroupSeq", 3);
        for (var property : PROPERTIES) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    /** Does to a sample what sending does. */
    private static Message asReceived(Message sample, Session session, String queue) throws JMSException {
        sample.setJMSDestination(session.createQueue(queue));
        sample.setJMSDeliveryMode(DeliveryMode.PERSISTENT);
        sample.setJMSPriority(PRIORITY);
        sample.setJMSExpiration(TIME_TO_LIVE_MS);
        if (sample instanceof BytesMessage bytes) {
            bytes.reset();
        } else if (sample instanceof StreamMessage stream) {
            stream.reset();
        }
        return sample;
    }

    /** What an application can see of a message, each value with its type. */
    private static Map<String, String> describe(Message message) throws JMSException {
        Map<String, Object> aspects = new LinkedHashMap<>();
        aspects.put("class", message.getClass().getSimpleName());
        aspects.put("type", message.getJMSType());
        aspects.put("destination", message.getJMSDestination());
        aspects.put("delivery mode", message.getJMSDeliveryMode());
        aspects.put("priority", message.getJMSPriority());
        aspects.put("time to live", message.getJMSExpiration() - message.getJMSTimestamp());
        aspects.put("correlation id", message.getJMSCorrelationID());
        aspects.put("reply to", message.getJMSReplyTo());
        aspects.put("group", ((ActiveMQMessage) message).getGroupID());
        aspects.put("group sequence", ((ActiveMQMessage) message).getGroupSequence());
        // Brokers add properties of their own.
        for (var property : PROPERTIES) {
            aspects.put("property " + property.getKey(), message.getObjectProperty(property.getKey()));
        }
        describeBody(message, aspects);

        Map<String, String> described = new LinkedHashMap<>();
        aspects.forEach((aspect, value) -> described.put(aspect, withType(value)));
        return described;
    }

    private static void describeBody(Message message, Map<String, Object> aspects) throws JMSException {
        if (message instanceof TextMessage text) {
            aspects.put("body", text.getText());
        } else if (message instanceof ObjectMessage object) {
            aspects.put("body", object.getObject());
        } else if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[Math.toIntExact(bytes.getBodyLength())];
            bytes.readBytes(body);
            aspects.put("body", body);
        } else if (message instanceof MapMessage map) {
            for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                aspects.put("entry " + name, map.getObject(name));
            }
        } else if (message instanceof StreamMessage stream) {
            int count = 0;
            try {
                for (; ; count++) {
                    aspects.put("item " + count, stream.readObject());
                }
            } catch (MessageEOFException end) {
                aspects.put("item count", count);
            }
        }
    }

    private static String withType(Object value) {
        if (value instanceof byte[] bytes) {
            return "byte[] " + HexFormat.of().formatHex(bytes);
        }
        return value == null ? "null" : value.getClass().getSimpleName() + " " + value;
    }
}
