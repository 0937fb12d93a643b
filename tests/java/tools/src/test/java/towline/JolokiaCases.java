package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static towline.Comparison.onBoth;
import static towline.Comparison.ours;
import static towline.Comparison.same;
import static towline.Comparison.settled;
import static towline.Comparison.theirs;
import static towline.Side.BROKER;
import static towline.Side.queue;
import static towline.Side.topic;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.management.ObjectName;
import org.jolokia.client.exception.JolokiaRemoteException;
import org.jolokia.client.request.HttpMethod;
import org.jolokia.client.request.JolokiaExecRequest;
import org.jolokia.client.request.JolokiaListRequest;
import org.jolokia.client.request.JolokiaReadRequest;
import org.jolokia.client.request.JolokiaRequest;
import org.jolokia.client.request.JolokiaSearchRequest;
import org.jolokia.client.request.JolokiaVersionRequest;
import org.jolokia.client.response.JolokiaResponse;
import org.jolokia.client.response.JolokiaVersionResponse;
import org.jolokia.json.JSONObject;
import org.jolokia.json.parser.JSONParser;
import org.junit.jupiter.api.Test;

/** Jolokia's own client, and the requests of KEDA and Telegraf. */
abstract class JolokiaCases {
    private static final String[] COUNTS = {
        "Name", "QueueSize", "ConsumerCount", "ProducerCount", "EnqueueCount", "DequeueCount", "DispatchCount",
        "InFlightCount", "ExpiredCount", "MemoryPercentUsage"
    };
    private static final String TEXT = "java.lang.String";
    private static final String TWO_TEXTS = TEXT + "," + TEXT;

    /** Of five messages, one is consumed and the others are in flight. */
    private static void load(Side side, String name) throws Exception {
        side.fill(name, 5);
        Session session = side.session(null);
        session.createProducer(session.createQueue(name));
        session.createConsumer(session.createQueue(name)).receive();
        session.commit();
    }

    /** An answer without what differs from one call to the next. */
    private static JSONObject parse(String body) throws Exception {
        JSONObject answer = new JSONParser().parse(body, JSONObject.class);
        answer.computeIfPresent("timestamp", (key, time) -> time.getClass());
        answer.computeIfPresent("error", (key, cause) -> cause.getClass());
        return answer;
    }

    @Test
    void readsOfAQueueGiveTheSameCounts() throws Exception {
        onBoth(side -> load(side, "read.a/b:c=d"));
        onBoth(side -> side.fill("read.other", 2));
        String name = queue("read.a/b_c&amp;d");
        Map<String, Object> counts = settled(side -> side.read(name, COUNTS));
        assertEquals(List.of(4L, 4L), List.of(counts.get("QueueSize"), counts.get("InFlightCount")));

        Map<String, Object> all = same(side -> side.read(queue("read.*"), COUNTS));
        assertEquals(2, all.size());
        for (HttpMethod method : HttpMethod.values()) {
            for (String read : List.of(queue("read.other"), queue("read.*"), queue("read.?ther") + ",*")) {
                same(side -> side.ask(new JolokiaReadRequest(read, "QueueSize"), method));
                same(side -> side.ask(new JolokiaReadRequest(read, "Paused", "DLQ"), method));
            }
            JolokiaRequest search = new JolokiaSearchRequest(queue("read.*"));
            assertEquals(all.keySet(), same(side -> Set.copyOf(side.<List<?>>ask(search, method))));
        }
    }

    @Test
    void topicsAndSubscriptionsGiveTheSameCounts() throws Exception {
        onBoth(side -> {
            Session session = side.session("desk");
            session.createDurableSubscriber(session.createTopic("news"), "away", "n > 0", false).close();
            MessageConsumer present = session.createDurableSubscriber(session.createTopic("news"), "present");
            side.fill("topic://news", 5);
            present.receive();
            session.commit();
        });
        settled(side -> side.read(topic("news"), COUNTS));
        Map<String, Object> subscriptions = settled(side -> side.read(
                topic("news") + ",endpoint=Consumer,*", "ClientId", "SubscriptionName", "DestinationName", "Selector",
                "Active", "PendingQueueSize", "DispatchedQueueSize", "MessageCountAwaitingAcknowledge",
                "EnqueueCounter", "DispatchedCounter", "DequeueCounter"));
        assertEquals(2, subscriptions.size());

        same(side -> side.exec(BROKER, "destroyDurableSubscriber", "desk", "away"));
        assertEquals(1L, (long) same(side -> side.<Long>read(topic("news"), "ConsumerCount")));
        onBoth(side -> assertThrows(
                JolokiaRemoteException.class, () -> side.exec(BROKER, "destroyDurableSubscriber", "desk", "present")));
    }

    @Test
    void theBrokerGivesTheSameTotalsAndLists() throws Exception {
        String[] totals = {
            "TotalEnqueueCount", "TotalDequeueCount", "TotalMessageCount", "TotalConsumerCount", "TotalProducerCount",
            "TotalConnectionsCount"
        };
        same(side -> {
            Map<String, Long> before = side.read(BROKER, totals);
            load(side, "totals");
            side.fill("topic://totals", 2);
            side.session(null).createProducer(null).close();
            Map<String, Long> change = side.read(BROKER, totals);
            change.replaceAll((name, after) -> after - before.get(name));
            return change;
        });
        same(side -> side.read(BROKER, "BrokerName", "Slave", "Persistent", "MemoryPercentUsage", "TempPercentUsage"));
        for (String list : List.of("Queues", "Topics", "DurableTopicSubscribers", "InactiveDurableTopicSubscribers")) {
            settled(side -> Set.copyOf(side.<List<?>>read(BROKER, list)));
        }
        assertEquals("Good", same(side -> side.<String>read(BROKER + ",service=Health", "CurrentStatus")));
        assertEquals("Good", same(side -> side.exec(BROKER + ",service=Health", "healthStatus")));
    }

    @Test
    void allThatIsListedIsListedAlikeByActiveMq() throws Exception {
        onBoth(side -> {
            side.fill("listed", 1);
            Session session = side.session("lister");
            session.createDurableSubscriber(session.createTopic("listed"), "all");
        });
        Map<String, Map<String, Map<String, Object>>> beans =
                ours.ask(new JolokiaListRequest("org.apache.activemq"), HttpMethod.GET);
        beans.keySet().removeIf(keys -> keys.contains("destinationName") && !keys.contains("=listed"));
        assertEquals(5, beans.size());
        for (String keys : beans.keySet()) {
            ObjectName name = new ObjectName("org.apache.activemq:" + keys);
            Map<String, Map<String, Object>> own = describe(ours, name);
            Map<String, Map<String, Object>> real = describe(theirs, name);
            assertEquals(beans.get(keys), own);
            assertEquals(((Map<?, ?>) real).get("class"), ((Map<?, ?>) own).get("class"));
            own.get("attr").forEach((attribute, about) -> assertEquals(
                    field(real.get("attr").get(attribute), "type"), field(about, "type"), attribute));
            own.get("op").forEach((operation, about) ->
                    assertTrue(signatures(real.get("op").get(operation)).containsAll(signatures(about)), operation));
            assertEquals(own.get("attr").keySet(), ours.<Map<String, ?>>read(name.toString()).keySet());
        }
    }

    private static Map<String, Map<String, Object>> describe(Side side, ObjectName name) throws Exception {
        Map<String, Map<String, Map<String, Map<String, Object>>>> domains =
                side.ask(new JolokiaListRequest(name), HttpMethod.POST);
        return domains.get(name.getDomain()).get(name.getCanonicalKeyPropertyListString());
    }

    private static Object field(Object object, String name) {
        return assertInstanceOf(Map.class, object).get(name);
    }

    private static List<List<Object>> signatures(Object operation) {
        List<List<Object>> all = new ArrayList<>();
        for (Object overload : operation instanceof List<?> overloads ? overloads : List.of(operation)) {
            List<Object> types = new ArrayList<>(List.of(field(overload, "ret")));
            ((List<?>) field(overload, "args")).forEach(argument -> types.add(field(argument, "type")));
            all.add(types);
        }
        return all;
    }

    @Test
    void operationsHaveTheSameResultsAndEffects() throws Exception {
        String name = queue("work.in");
        List<JolokiaRequest> requests = List.of(
                new JolokiaExecRequest(BROKER, "addQueue", "work.new"),
                new JolokiaExecRequest(name, "pause"),
                new JolokiaExecRequest(name, "removeMatchingMessages(" + TEXT + ")", "n < 2"),
                new JolokiaExecRequest(name, "removeMatchingMessages(" + TEXT + ",int)", "n / 2 > 0", 1),
                new JolokiaExecRequest(name, "copyMatchingMessagesTo(" + TWO_TEXTS + ")", "n < 6", "work.copy"),
                new JolokiaExecRequest(name, "moveMatchingMessagesTo(" + TWO_TEXTS + ")", "n < 6", "work.new"),
                new JolokiaExecRequest(name, "moveMatchingMessagesTo(" + TWO_TEXTS + ",int)", "", "work.new", 2),
                new JolokiaExecRequest(name, "resume()"),
                new JolokiaExecRequest(name, "purge"),
                new JolokiaExecRequest(BROKER, "removeQueue", "work.new"),
                new JolokiaExecRequest(BROKER, "removeQueue", "work.never"),
                new JolokiaExecRequest(BROKER, "addTopic(" + TEXT + ")", "work.topic"),
                new JolokiaExecRequest(BROKER, "removeTopic", "work.topic"));
        String all = BROKER + ",destinationType=*,destinationName=work.*";
        for (HttpMethod method : HttpMethod.values()) {
            onBoth(side -> side.fill("work.in", 10));
            for (JolokiaRequest request : requests) {
                same(side -> side.ask(request, method));
                settled(side -> side.read(all, "QueueSize", "EnqueueCount", "DequeueCount", "Paused"));
            }
        }
        assertEquals(6L, ours.<Long>read(queue("work.copy"), "QueueSize"));
    }

    @Test
    void singleMessagesAreFoundByIdAndDeadLettersRetried() throws Exception {
        String name = queue("ids.in");
        String dead = queue("ActiveMQ.DLQ");
        List<Object> results = same(side -> {
            List<String> ids = side.fill("ids.in", 5);
            List<Object> outcomes = new ArrayList<>(List.of(
                    side.exec(name, "removeMessage", ids.get(0)),
                    side.exec(name, "removeMessage", ids.get(0)),
                    side.exec(name, "moveMessageTo", ids.get(1), "ids.out"),
                    side.exec(name, "copyMessageTo", ids.get(2), "ids.out")));
            rejectThree(side, "ids.in");
            outcomes.add(side.read(dead, "QueueSize", "DLQ"));
            outcomes.add(side.exec(dead, "retryMessages"));
            List<String> others = side.fill("ids.other", 3);
            rejectThree(side, "ids.other");
            outcomes.add(side.exec(dead, "retryMessage", others.get(1)));
            assertThrows(JolokiaRemoteException.class, () -> side.exec(name, "retryMessages"));
            return outcomes;
        });
        assertEquals(List.of(true, false, true, true, Map.of("QueueSize", 3L, "DLQ", true), 3L, true), results);
        settled(side -> side.read(queue("ids.*"), "QueueSize"));
    }

    private static void rejectThree(Side side, String queue) throws Exception {
        try (Session session = side.session(null)) {
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
            for (int rejected = 0; rejected < 3; rejected++) {
                consumer.receive();
                session.rollback();
            }
        }
        // A rejection asks for no reply.
        while (deadLetters(side) < 3) {
            Thread.onSpinWait();
        }
    }

    private static long deadLetters(Side side) throws Exception {
        try {
            return side.<Long>read(queue("ActiveMQ.DLQ"), "QueueSize");
        } catch (JolokiaRemoteException notYetMade) {
            return 0;
        }
    }

    @Test
    void aBulkRequestIsAnsweredInOrder() throws Exception {
        onBoth(side -> side.fill("bulk", 3));
        JolokiaRequest size = new JolokiaReadRequest(queue("bulk"), "QueueSize");
        List<JolokiaRequest> requests = List.of(size, new JolokiaExecRequest(queue("bulk"), "purge"), size);
        assertEquals("[3, null, 0]", same(side -> {
            List<JolokiaResponse<JolokiaRequest>> responses = side.jolokia.execute(requests);
            return responses.stream().map(JolokiaResponse::<Object>getValue).toList().toString();
        }));
        JolokiaVersionResponse version = ours.jolokia.execute(new JolokiaVersionRequest());
        assertEquals("towline", version.getProduct());
    }

    @Test
    void wholeAnswersAndErrorsAreAlike() throws Exception {
        onBoth(side -> side.fill("whole", 1));
        for (String path : List.of(
                "read/" + queue("whole") + "/Nothing,QueueSize?ignoreErrors=true",
                "read/" + queue("whole") + "/Nothing",
                "read/" + queue("whole") + "/QueueSize?includeRequest=false",
                "read/" + queue("whol*") + "/Nothing",
                "read/" + queue("whol*") + "/QueueSize/*/QueueSize",
                "read/" + queue("none") + "/QueueSize",
                "read/" + queue("none*") + "/QueueSize",
                "search/" + queue("whole") + "?canonicalNaming=false",
                "search/" + queue("none*"),
                "exec/" + queue("whole") + "/nothing",
                "exec/" + BROKER + "/addQueue",
                "?p=read/" + BROKER + "/Slave")) {
            same(side -> parse(side.get("/api/jolokia/" + path).body()));
        }
    }

    /** As KEDA's {@code activemq_scaler.go} makes it. */
    @Test
    void kedaGetsASizeThatIncludesUnacknowledgedMessages() throws Exception {
        onBoth(side -> load(side, "keda"));
        JSONObject answer = settled(side -> {
            Map<String, String> headers = Map.of(
                    "Authorization", "Basic YWRtaW46YWRtaW4=", "Content-Type", "application/json", "Origin", side.url);
            var response = side.call("GET", "/api/jolokia/read/" + queue("keda") + "/QueueSize", headers, null);
            assertEquals(200, response.statusCode());
            return parse(response.body());
        });
        assertEquals(List.of(200L, 4L), List.of(answer.get("status"), answer.get("value")));
        assertEquals(Long.class, answer.get("timestamp"));
    }

    /** Collectors post to {@code /read}, and match each answer by the request that it repeats. */
    @Test
    void aPostToAPathRepeatsItsRequests() throws Exception {
        onBoth(side -> side.fill("posted", 1));
        String body = "[{\"type\":\"read\",\"mbean\":\"" + queue("post*") + "\",\"attribute\":[\"QueueSize\"]}]";
        same(side -> {
            Map<String, String> headers = Map.of("Content-Type", "application/json");
            String answers = side.call("POST", "/api/jolokia/read?ignoreErrors=true", headers, body).body();
            return parse(answers.substring(1, answers.lastIndexOf(']')));
        });
    }
}
