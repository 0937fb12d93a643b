package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

/** A Spring Boot application that knows nothing of the broker but its URL. */
class SpringBootTest extends BrokerFixture {
    private static final Queue INVOICES = new ActiveMQQueue("invoices");

    private ConfigurableApplicationContext context;
    private Shop shop;
    private JmsTemplate jms;

    @EnableAutoConfiguration
    static class Shop {
        private final JmsTemplate jms;
        private final Map<String, List<Integer>> deliveries = new ConcurrentHashMap<>();
        private final CountDownLatch slowOrderBegun = new CountDownLatch(1);
        private final CountDownLatch slowOrderMayEnd = new CountDownLatch(1);

        Shop(JmsTemplate jms) {
            this.jms = jms;
        }

        /** Boot makes a listener transacted, and the template joins its transaction. */
        @JmsListener(destination = "orders")
        void invoice(String order, Message message) throws JMSException, InterruptedException {
            int delivery = message.getIntProperty("JMSXDeliveryCount");
            deliveries.computeIfAbsent(order, key -> new CopyOnWriteArrayList<>()).add(delivery);
            jms.convertAndSend("invoices", order);
            if (order.equals("slow")) {
                slowOrderBegun.countDown();
                slowOrderMayEnd.await();
            }
            if (order.equals("poison") || order.equals("shaky") && delivery == 1) {
                throw new IllegalStateException("cannot invoice " + order);
            }
        }

        @JmsListener(destination = "quotes", concurrency = "3-3")
        String quote(String item) {
            return "price of " + item;
        }
    }

    @BeforeEach
    void startApplication() {
        String redelivery = "&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";
        context = SpringApplication.run(
                Shop.class,
                "--spring.main.banner-mode=off",
                "--spring.activemq.broker-url=" + failoverUrl(broker.port()) + redelivery,
                "--spring.activemq.pool.enabled=true",
                "--spring.jms.listener.receive-timeout=100ms");
        shop = context.getBean(Shop.class);
        jms = context.getBean(JmsTemplate.class);
        assertInstanceOf(JmsPoolConnectionFactory.class, jms.getConnectionFactory());
    }

    @AfterEach
    void stopApplication() {
        shop.slowOrderMayEnd.countDown();
        context.close();
    }

    @Test
    void theTemplateSendsBrowsesAndReceives() {
        Map<String, Object> parcel = Map.of("to", "Zürich", "grams", 1200);
        jms.convertAndSend("parcels", "plain");
        jms.convertAndSend("parcels", parcel, message -> {
            message.setBooleanProperty("express", true);
            return message;
        });

        int waiting = jms.browse("parcels", (session, browser) -> {
            Enumeration<?> messages = browser.getEnumeration();
            return Collections.list(messages).size();
        });
        assertEquals(2, waiting);
        assertEquals(parcel, jms.receiveSelectedAndConvert("parcels", "express"));
        assertEquals("plain", jms.receiveAndConvert("parcels"));
    }

    @Test
    void aListenerThatThrowsIsRolledBackAndAtLastGivesUp() throws Exception {
        List.of("shaky", "poison", "sound").forEach(order -> jms.convertAndSend("orders", order));

        Message dead = jms.receive("ActiveMQ.DLQ");
        assertEquals("poison", text(dead));
        assertTrue(dead.getStringProperty("dlqDeliveryFailureCause").contains("RedeliveryPolicy"));
        assertEquals(List.of("shaky", "sound"), invoices(2));
        // The client gives up after six redeliveries.
        assertEquals(
                Map.of("shaky", List.of(1, 2), "poison", List.of(1, 2, 3, 4, 5, 6, 7), "sound", List.of(1)),
                shop.deliveries);
        assertNothingIsLeft();
    }

    @Test
    void eachOfManyRequestsGetsItsOwnReply() throws Exception {
        List<String> items = numbers(0, 30);
        List<Future<String>> replies = items.stream().map(item -> background.submit(() -> quote(item))).toList();
        for (int index = 0; index < items.size(); index++) {
            assertEquals("price of " + items.get(index), replies.get(index).get());
        }
    }

    @Test
    void theTemplateSendsThroughKillsWithNothingLostOrDoubled() throws Exception {
        List<String> parcels = numbers(0, 300);
        Semaphore sent = new Semaphore(0);
        Future<?> sending = background.submit(() -> parcels.forEach(parcel -> {
            jms.convertAndSend("parcels", parcel);
            sent.release();
        }));
        for (int kill = 0; kill < 2; kill++) {
            sent.acquire(100);
            broker.killAndRestart();
        }
        sending.get();
        assertHolds(new ActiveMQQueue("parcels"), parcels);
    }

    /**
     * The kill comes before the listener's commit begins. Of a transaction that is cut off within its commit, the
     * client may replay the sends without the acknowledgements, on any broker.
     */
    @Test
    void aListenerThatIsAtWorkDuringAKillTakesEffectOnce() throws Exception {
        List<String> orders = List.of("before", "slow", "after");
        orders.forEach(order -> jms.convertAndSend("orders", order));
        shop.slowOrderBegun.await();

        broker.killAndRestart();
        assertEquals("price of tea", quote("tea"));
        shop.slowOrderMayEnd.countDown();

        assertEquals(orders, invoices(orders.size()));
        assertNothingIsLeft();
    }

    private String quote(String item) throws JMSException {
        return text(jms.sendAndReceive("quotes", session -> session.createTextMessage(item)));
    }

    /** Reads without failover, with which the client would hide duplicates. */
    private List<String> invoices(int count) throws JMSException {
        try (Connection connection = connect()) {
            return receive(connection.createSession().createConsumer(INVOICES), count);
        }
    }

    private void assertNothingIsLeft() throws JMSException {
        context.close();
        for (Queue queue : List.of(QUEUE, INVOICES, new ActiveMQQueue("ActiveMQ.DLQ"))) {
            assertHolds(queue, List.of());
        }
    }
}
