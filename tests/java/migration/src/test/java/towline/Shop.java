package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** The applications of a business, which number all that they send and record all that they receive. */
final class Shop {
    static final Queue ORDERS = new ActiveMQQueue("orders");
    static final Topic PRICES = new ActiveMQTopic("prices");
    private static final Topic PAYMENTS = new ActiveMQTopic("VirtualTopic.payments");
    private static final Queue PAYMENTS_TO_BOOK = new ActiveMQQueue("Consumer.books.VirtualTopic.payments");
    private static final Queue QUOTES = new ActiveMQQueue("quotes");
    private static final long POLL_MS = 20;
    private static final long REPLY_PATIENCE_MS = 30_000;

    /** Messages of one kind. */
    record Flow(AtomicInteger sent, List<Integer> received) {
        Flow() {
            this(new AtomicInteger(), Collections.synchronizedList(new ArrayList<>()));
        }
    }

    final Flow orders = new Flow();
    final Flow prices = new Flow();
    final Flow payments = new Flow();
    final Flow quotes = new Flow();
    final List<Flow> flows = List.of(orders, prices, payments, quotes);

    final Application till = new Application("till", session -> produce(session, ORDERS, orders));
    final Application pricing = new Application("pricing", session -> produce(session, PRICES, prices));
    final Application bank = new Application("bank", session -> produce(session, PAYMENTS, payments));
    final Application buyer = new Application("buyer", this::ask);
    final List<Application> producers = List.of(till, pricing, bank, buyer);

    final Application warehouse =
            new Application("warehouse", session -> consume(session.createConsumer(ORDERS), orders));
    final Application books =
            new Application("books", session -> consume(session.createConsumer(PAYMENTS_TO_BOOK), payments));
    final Application seller = new Application("seller", this::answer);
    final Application catalogue =
            new Application("catalogue", session -> consume(session.createDurableSubscriber(PRICES, "all"), prices));
    final List<Application> queueConsumers = List.of(warehouse, books, seller);
    final List<Application> consumers = List.of(warehouse, books, seller, catalogue);

    static Message numbered(Session session, int number) throws JMSException {
        return session.createTextMessage(Integer.toString(number));
    }

    static int numberOf(Message message) throws JMSException {
        return Integer.parseInt(message.getBody(String.class));
    }

    private static Application.Work produce(Session session, Destination to, Flow flow) throws JMSException {
        MessageProducer producer = session.createProducer(to);
        return () -> producer.send(numbered(session, flow.sent.getAndIncrement()));
    }

    private static Application.Work consume(MessageConsumer consumer, Flow flow) {
        return () -> {
            Message message = consumer.receive(POLL_MS);
            if (message != null) {
                flow.received.add(numberOf(message));
            }
        };
    }

    private Application.Work ask(Session session) throws JMSException {
        Queue inbox = session.createTemporaryQueue();
        MessageProducer producer = session.createProducer(QUOTES);
        MessageConsumer replies = session.createConsumer(inbox);
        return () -> {
            Message request = numbered(session, quotes.sent.getAndIncrement());
            request.setJMSReplyTo(inbox);
            producer.send(request);
            Message reply = replies.receive(REPLY_PATIENCE_MS);
            assertNotNull(reply, "a request should be answered");
            assertEquals(request.getJMSMessageID(), reply.getJMSCorrelationID());
            quotes.received.add(numberOf(reply));
        };
    }

    private Application.Work answer(Session session) throws JMSException {
        MessageConsumer requests = session.createConsumer(QUOTES);
        MessageProducer producer = session.createProducer(null);
        return () -> {
            Message request = requests.receive(POLL_MS);
            if (request != null) {
                Message reply = numbered(session, numberOf(request));
                reply.setJMSCorrelationID(request.getJMSMessageID());
                producer.send(request.getJMSReplyTo(), reply);
            }
        };
    }
}
