package towline;

import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.UUID;

/** The rarer types. A provider reads only the classes that its interfaces name. */
public interface Extras {
    /** Java's own text for each argument, which shows that it has understood them. */
    String describe(
            Timestamp timestamp,
            Instant instant,
            LocalTime time,
            OffsetDateTime offset,
            ZonedDateTime zoned,
            Duration duration,
            UUID uuid);

    /** Returns what is not Serializable. */
    Object unserializable();
}
