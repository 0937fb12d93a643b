package towline;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Implements {@link Values}. */
public final class ValuesService implements Values {
    @Override
    public boolean echoBoolean(boolean value) {
        return value;
    }

    @Override
    public byte echoByte(byte value) {
        return value;
    }

    @Override
    public short echoShort(short value) {
        return value;
    }

    @Override
    public int echoInt(int value) {
        return value;
    }

    @Override
    public long echoLong(long value) {
        return value;
    }

    @Override
    public float echoFloat(float value) {
        return value;
    }

    @Override
    public double echoDouble(double value) {
        return value;
    }

    @Override
    public char echoChar(char value) {
        return value;
    }

    @Override
    public Integer echoBoxed(Integer value) {
        return value;
    }

    @Override
    public String echoText(String value) {
        return value;
    }

    @Override
    public byte[] echoBytes(byte[] value) {
        return value;
    }

    @Override
    public Date echoDate(Date value) {
        return value;
    }

    @Override
    public LocalDate echoLocalDate(LocalDate value) {
        return value;
    }

    @Override
    public LocalDateTime echoLocalDateTime(LocalDateTime value) {
        return value;
    }

    @Override
    public BigDecimal echoDecimal(BigDecimal value) {
        return value;
    }

    @Override
    public BigInteger echoBigInteger(BigInteger value) {
        return value;
    }

    @Override
    public int[] echoInts(int[] value) {
        return value;
    }

    @Override
    public List<String> echoList(List<String> value) {
        return value;
    }

    @Override
    public List<Long> echoLongs(List<Long> value) {
        return value;
    }

    @Override
    public Set<String> echoSet(Set<String> value) {
        return value;
    }

    @Override
    public Map<String, Integer> echoMap(Map<String, Integer> value) {
        return value;
    }

    @Override
    public Map<Integer, String> echoNumberedMap(Map<Integer, String> value) {
        return value;
    }

    @Override
    public Status echoStatus(Status value) {
        return value;
    }

    @Override
    public Order echoOrder(Order value) {
        return value;
    }

    @Override
    public List<Order> echoOrders(List<Order> value) {
        return value;
    }

    @Override
    public Object echoObject(Object value) {
        return value;
    }

    @Override
    public void nothing() {}

    @Override
    public String none() {
        return null;
    }

    @Override
    public long add(int first, long second) {
        return first + second;
    }

    @Override
    public Order sampleOrder() {
        return Order.sample();
    }

    @Override
    public String describeOrder(Order order) {
        return String.valueOf(order);
    }

    @Override
    public long millisOf(Date date) {
        return date.getTime();
    }

    @Override
    public String repeat(String text, int times) {
        return text.repeat(times);
    }

    @Override
    public String overloaded() {
        return "none";
    }

    @Override
    public String overloaded(int number) {
        return "int " + number;
    }

    @Override
    public String overloaded(long number) {
        return "long " + number;
    }

    @Override
    public String overloaded(String text) {
        return "String " + text;
    }

    @Override
    public String overloaded(Order order) {
        return "Order " + order.id;
    }

    @Override
    public String overloaded(String text, int number) {
        return "String,int " + text + " " + number;
    }

    @Override
    public List<Unit> withUnit(List<Unit> units, Unit more) {
        return Stream.concat(units.stream(), Stream.of(more)).collect(Collectors.toList());
    }
}
