package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static towline.Comparison.onBoth;
import static towline.Comparison.same;
import static towline.Comparison.settled;

import jakarta.jms.Session;
import java.net.http.HttpResponse;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.junit.jupiter.api.Test;

/** {@code /api/message}, with a Java client at the other end. */
abstract class MessageCases {
    private static final Map<String, String> FORM = Map.of("Content-Type", "application/x-www-form-urlencoded");
    private static final Map<String, String> JSON = Map.of("Content-Type", "application/json");

    private static void assertSentAlike(String path, Map<String, String> headers, String body) throws Exception {
        same(side -> {
            HttpResponse<String> response = side.call("POST", "/api/message" + path, headers, body);
            try (Session session = side.session(null)) {
                var it = (ActiveMQTextMessage) session.createConsumer(session.createQueue("rest.in")).receive();
                session.commit();
                assertEquals(response.headers().firstValue("messageID").orElseThrow(), it.getJMSMessageID());
                long timeToLive = it.getJMSExpiration() == 0 ? 0 : it.getJMSExpiration() - it.getJMSTimestamp();
                return Arrays.asList(
                        response.statusCode(), response.body(), it.getText(), it.getProperties(), it.getJMSPriority(),
                        it.getJMSDeliveryMode(), it.getJMSCorrelationID(), it.getJMSType(), it.getJMSReplyTo(),
                        it.getGroupID(), timeToLive);
            }
        });
    }

    private static List<Object> receive(Side side, String method, String path, Map<String, String> headers)
            throws Exception {
        HttpResponse<String> response = side.call(method, "/api/message" + path + "&readTimeout=0", headers, null);
        var seen = response.headers();
        return List.of(
                response.statusCode(), response.body(), seen.allValues("destination"), seen.allValues("n"),
                seen.allValues("id").size(), seen.firstValue("Content-Type").orElse("").split(";")[0]);
    }

    /** It polls, since this release of ActiveMQ fails a request that has to wait. */
    private static List<Object> await(Side side, String method, String path, Map<String, String> headers)
            throws Exception {
        List<Object> answer;
        do {
            answer = receive(side, method, path, headers);
        } while (answer.get(0).equals(204));
        return answer;
    }

    private static void unsubscribe(String clientId) throws Exception {
        String path = "/api/message?action=unsubscribe&clientId=" + clientId;
        assertEquals(200, (int) same(side -> side.call("POST", path, Map.of(), null).statusCode()));
    }

    @Test
    void aPostMakesTheSameMessage() throws Exception {
        assertSentAlike("/rest/in?type=queue&colour=red", JSON, "{\"price\": \"5 €\"}");
        assertSentAlike("?destination=queue://rest.in", FORM, "body=a+b%26c&size=9&JMSDeliveryMode=non_persistent");
        assertSentAlike("/other?destination=rest.in&type=queue", Map.of(), null);
        assertSentAlike(
                "/rest.in?type=queue&body=a&JMSPriority=7&JMSTimeToLive=600000&JMSCorrelationID=c&JMSType=t"
                        + "&JMSReplyTo=topic://r&JMSXGroupID=g&clientId=me",
                Map.of(), null);
    }

    @Test
    void aGetOrADeleteConsumesOneMessage() throws Exception {
        onBoth(side -> side.fill("rest.out", 3));
        String path = "/rest.out?type=queue&clientId=taker";
        assertEquals("message 0", same(side -> await(side, "GET", path, Map.of())).get(1));
        assertEquals("message 1", same(side -> await(side, "DELETE", path, Map.of())).get(1));
        same(side -> await(side, "GET", path + "&json=true", Map.of()));
        assertEquals(204, same(side -> receive(side, "GET", path + "&oneShot=true", Map.of())).get(0));
        settled(side -> side.read(Side.queue("rest.out"), "QueueSize", "DequeueCount", "ConsumerCount"));

        onBoth(side -> side.fill("rest.some", 3));
        String some = "/rest.some?type=queue&clientId=taker";
        assertEquals("message 1", same(side -> await(side, "GET", some, Map.of("selector", "n = 1"))).get(1));
        unsubscribe("taker");
    }

    @Test
    void aClientIdCollectsFromATopicBetweenRequests() throws Exception {
        String path = "/rest.news?clientId=reader";
        assertEquals(204, same(side -> receive(side, "GET", path, Map.of())).get(0));
        onBoth(side -> side.call("POST", "/api/message/rest.news", FORM, "body=%3Ca/%3E&n=1"));
        assertEquals("<a/>", same(side -> await(side, "GET", path, Map.of())).get(1));
        unsubscribe("reader");
        assertEquals(0L, (long) settled(side -> side.<Long>read(Side.topic("rest.news"), "ConsumerCount")));
    }
}
