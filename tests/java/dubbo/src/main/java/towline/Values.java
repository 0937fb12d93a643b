package towline;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The service for tests of values. Each echo returns its argument. */
public interface Values {
    boolean echoBoolean(boolean value);

    byte echoByte(byte value);

    short echoShort(short value);

    int echoInt(int value);

    long echoLong(long value);

    float echoFloat(float value);

    double echoDouble(double value);

    char echoChar(char value);

    Integer echoBoxed(Integer value);

    String echoText(String value);

    byte[] echoBytes(byte[] value);

    Date echoDate(Date value);

    LocalDate echoLocalDate(LocalDate value);

    LocalDateTime echoLocalDateTime(LocalDateTime value);

    BigDecimal echoDecimal(BigDecimal value);

    BigInteger echoBigInteger(BigInteger value);

    int[] echoInts(int[] value);

    List<String> echoList(List<String> value);

    List<Long> echoLongs(List<Long> value);

    Set<String> echoSet(Set<String> value);

    Map<String, Integer> echoMap(Map<String, Integer> value);

    Map<Integer, String> echoNumberedMap(Map<Integer, String> value);

    Status echoStatus(Status value);

    Order echoOrder(Order value);

    List<Order> echoOrders(List<Order> value);

    Object echoObject(Object value);

    void nothing();

    String none();

    long add(int first, long second);

    /** An order that the provider made, so that reading is tested apart from writing. */
    Order sampleOrder();

    /** The order as the provider sees it, so that writing is tested apart from reading. */
    String describeOrder(Order order);

    long millisOf(Date date);

    String repeat(String text, int times);

    /** Each overload returns its parameter types, then its arguments. */
    String overloaded();

    String overloaded(int number);

    String overloaded(long number);

    String overloaded(String text);

    String overloaded(Order order);

    String overloaded(String text, int number);

    /** Dubbo spells the name of a nested class in two ways. */
    List<Unit> withUnit(List<Unit> units, Unit more);

    /** A nested enum. */
    enum Unit {
        METRE,
        FATHOM
    }
}
