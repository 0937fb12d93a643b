package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static towline.Comparison.onBoth;
import static towline.Comparison.settled;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.io.StringReader;
import java.net.http.HttpResponse;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.w3c.dom.Element;
import org.w3c.dom.NamedNodeMap;
import org.w3c.dom.Node;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

/** The XML pages, asked for and read as Telegraf's {@code activemq.go} does. */
abstract class PageCases {
    private static final String NAME = "page.<é&\"'>";

    /** The attributes of each element that names {@link #NAME}, with those of its {@code stats}. */
    private static Set<Map<String, String>> rows(Side side, String element) throws Exception {
        Map<String, String> login = Map.of("Authorization", "Basic YWRtaW46YWRtaW4=");
        HttpResponse<String> response = side.call("GET", "/admin/xml/" + element + "s.jsp", login, null);
        assertEquals(200, response.statusCode());
        InputSource source = new InputSource(new StringReader(response.body()));
        Element root = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(source).getDocumentElement();
        assertEquals(element + "s", root.getTagName());

        Set<Map<String, String>> rows = new HashSet<>();
        NodeList found = root.getElementsByTagName(element);
        for (int index = 0; index < found.getLength(); index++) {
            Map<String, String> row = attributes(found.item(index));
            row.putAll(attributes(((Element) found.item(index)).getElementsByTagName("stats").item(0)));
            row.computeIfPresent("connectionId", (key, id) -> id.replaceFirst("^ID:.+", "ID"));
            if (row.values().stream().anyMatch(value -> value.startsWith(NAME))) {
                rows.add(row);
            }
        }
        return rows;
    }

    private static Map<String, String> attributes(Node element) {
        Map<String, String> all = new TreeMap<>();
        NamedNodeMap attributes = element.getAttributes();
        for (int index = 0; index < attributes.getLength(); index++) {
            all.put(attributes.item(index).getNodeName(), attributes.item(index).getNodeValue());
        }
        return all;
    }

    @Test
    void queuesTopicsAndSubscribersHaveTheSameAttributes() throws Exception {
        onBoth(side -> {
            Session session = side.session("<pager>");
            session.createDurableSubscriber(session.createTopic(NAME), "away", "n < 3 and 'a' <> '&'", false).close();
            MessageConsumer present = session.createDurableSubscriber(session.createTopic(NAME), "present");
            side.fill("topic://" + NAME, 5);
            side.fill(NAME, 3);
            present.receive();
            session.createConsumer(session.createQueue(NAME)).receive();
            session.commit();
        });
        var queue = Map.of("name", NAME, "size", "2", "consumerCount", "1", "enqueueCount", "3", "dequeueCount", "1");
        assertEquals(Set.of(queue), settled(side -> rows(side, "queue")));
        assertEquals(1, settled(side -> rows(side, "topic")).size());
        assertEquals(2, settled(side -> rows(side, "subscriber")).size());
    }
}
