import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.IntPredicate;

/** The fields that a job reads of an event, a table row or a Nexmark record. */
final class Event {
  static final int PERSON = 0, AUCTION = 1, BID = 2;

  int type;
  long id, amount, ts, sent, auction, bidder, price, seller, category;
  String k, region, name, city, state, extra;

  /** Decodes only the named fields, and stops after the last of them. Threads may share one. */
  static final class Reader {
    private final IntPredicate types;
    private final Set<String> fields;

    Reader(IntPredicate types, String... fields) {
      this.types = types;
      this.fields = new HashSet<>(List.of(fields));
    }

    /** Gives null for a Nexmark record of a type that is not wanted. */
    Event read(byte[] json) {
      Event event = new Event();
      try (JsonParser parser = Json.FACTORY.createParser(json)) {
        int missing = fields.size();
        for (JsonToken token; missing > 0 && (token = parser.nextValue()) != null; ) {
          if (!token.isScalarValue() || !fields.contains(parser.currentName())) continue;
          event.set(parser);
          if (parser.currentName().equals("type") && !types.test(event.type)) return null;
          missing--;
        }
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      return event;
    }
  }

  private void set(JsonParser parser) throws IOException {
    switch (parser.currentName()) {
      case "type" -> type = parser.getIntValue();
      case "id" -> id = parser.getLongValue();
      case "amount" -> amount = parser.getLongValue();
      case "ts" -> ts = parser.getLongValue();
      case "sent" -> sent = parser.getLongValue();
      case "auction" -> auction = parser.getLongValue();
      case "bidder" -> bidder = parser.getLongValue();
      case "price" -> price = parser.getLongValue();
      case "seller" -> seller = parser.getLongValue();
      case "category" -> category = parser.getLongValue();
      case "k" -> k = parser.getText();
      case "region" -> region = parser.getText();
      case "name" -> name = parser.getText();
      case "city" -> city = parser.getText();
      case "state" -> state = parser.getText();
      case "extra" -> extra = parser.getText();
      default -> throw new IllegalArgumentException("unknown field " + parser.currentName());
    }
  }
}
