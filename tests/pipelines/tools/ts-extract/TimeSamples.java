// Prints random instants as the JDK formats them. Each line has four tab-separated fields: PATTERN,
// ZONE, TEXT, and the epoch milliseconds that TEXT represents.
import java.text.SimpleDateFormat;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.Date;
import java.util.Locale;
import java.util.Random;
import java.util.TimeZone;

public class TimeSamples {
  static final long MIN_MILLIS = Instant.parse("2015-01-01T00:00:00Z").toEpochMilli();
  static final long MAX_MILLIS = Instant.parse("2022-01-01T00:00:00Z").toEpochMilli();

  // Arguments: the random seed, a comma-separated list of zones, and any number of
  // FORMATTER:LANGUAGE:PATTERN.
  public static void main(String[] arguments) {
    Random random = new Random(Long.parseLong(arguments[0]));
    for (int i = 2; i < arguments.length; i++) {
      String[] parts = arguments[i].split(":", 3);
      for (String zone : arguments[1].split(",")) {
        for (int n = 0; n < 20; n++) {
          printSample(parts[0], Locale.forLanguageTag(parts[1]), parts[2],
              pickRandomTime(random, ZoneId.of(zone)));
        }
      }
    }
  }

  // Half of the results are within two hours of a UTC offset transition.
  static ZonedDateTime pickRandomTime(Random random, ZoneId zone) {
    Instant instant =
        Instant.ofEpochMilli(MIN_MILLIS + Math.floorMod(random.nextLong(), MAX_MILLIS - MIN_MILLIS));
    var transition = zone.getRules().previousTransition(instant);
    if (random.nextBoolean() && transition != null
        && transition.getInstant().toEpochMilli() > MIN_MILLIS) {
      instant = transition.getInstant().plusMillis(random.nextInt(14_400_000) - 7_200_000);
    }
    return instant.atZone(zone);
  }

  static void printSample(String formatter, Locale locale, String pattern, ZonedDateTime time) {
    String text;
    if (formatter.equals("old")) {
      SimpleDateFormat format = new SimpleDateFormat(pattern, locale);
      format.setTimeZone(TimeZone.getTimeZone(time.getZone()));
      text = format.format(Date.from(time.toInstant()));
    } else {
      text = DateTimeFormatter.ofPattern(pattern, locale).format(time);
    }
    String letters = pattern.replaceAll("'[^']*'", "");
    // If the text has no offset, an ambiguous local time resolves to the earlier instant.
    ZonedDateTime expected =
        letters.matches(".*[zZXxO].*") ? time : time.withEarlierOffsetAtOverlap();
    Instant instant = expected.toInstant();
    if (!letters.contains("S")) {
      instant = instant.truncatedTo(letters.contains("s") ? ChronoUnit.SECONDS : ChronoUnit.MINUTES);
    }
    System.out.println(pattern + "\t" + time.getZone() + "\t" + text + "\t" + instant.toEpochMilli());
  }
}
