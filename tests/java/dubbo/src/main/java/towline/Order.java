package towline;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A bean with every kind of field. */
public final class Order implements Serializable {
    private static final long serialVersionUID = 1;

    public long id;
    public Status status;
    public Date placed;
    public BigDecimal total;
    public Customer customer;
    public List<Line> lines;
    public Map<String, String> notes;

    static Order sample() {
        Line line = new Line();
        line.article = "rope";
        line.quantity = 2;
        line.price = new BigDecimal("9.95");
        Order order = new Order();
        order.id = 7;
        order.status = Status.PAID;
        order.placed = new Date(1_700_000_000_123L);
        order.total = new BigDecimal("39.80");
        order.customer = new Customer();
        order.customer.name = "Zoë 张 😀";
        order.customer.regular = true;
        // The same line twice, so that the second is written as a reference.
        order.lines = new ArrayList<>(List.of(line, line));
        order.notes = new HashMap<>(Map.of("gate", "B"));
        return order;
    }

    @Override
    public String toString() {
        return Arrays.asList(id, status, placed == null ? null : placed.getTime(), total, customer, lines, notes)
                .toString();
    }
}
