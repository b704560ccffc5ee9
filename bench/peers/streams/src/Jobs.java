import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.function.IntPredicate;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Aggregator;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.GlobalKTable;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The topology of each job. Keys and values are byte arrays, the default serdes, unless stated. */
final class Jobs {
  private static final long WINDOW_MS = 10_000, SLIDE_MS = 2000;
  private static final byte[] EVERYTHING = {0};
  private static final IntPredicate ANY = type -> true;
  private static final IntPredicate BIDS = type -> type == Event.BID, NOT_BIDS = BIDS.negate();

  /** Of a time, a count and a total. */
  private static final BinaryOperator<byte[]> SUM =
      (a, b) ->
          Packed.of(0, Packed.at(a, 1) + Packed.at(b, 1), Packed.at(a, 2) + Packed.at(b, 2));

  /** Of rows of four longs, the second of which is a score: keeps those that score highest. */
  private static final BinaryOperator<byte[]> HIGHEST =
      (a, b) -> {
        int order = Long.compare(Packed.at(a, 1), Packed.at(b, 1));
        return order > 0 ? a : order < 0 ? b : Packed.join(a, b);
      };

  private final StreamsBuilder builder = new StreamsBuilder();
  private final String input, table;
  private final int partitions;
  private final boolean cached;

  Jobs(String input, int partitions, String table, boolean cached) {
    this.input = input;
    this.partitions = partitions;
    this.table = table;
    this.cached = cached;
  }

  Topology build(String job, String output) {
    KStream<byte[], byte[]> rows =
        switch (job) {
          case "copy" -> builder.stream(input);
          case "filter" -> filter();
          case "count" -> count();
          case "count-repartitioned" -> countRepartitioned();
          case "tumbling" -> totals(WINDOW_MS);
          case "sliding" -> totals(SLIDE_MS);
          case "dedup" -> dedup();
          case "dedup-repartitioned" -> dedupRepartitioned();
          case "join" -> join();
          case "q0" -> bids(price -> price);
          case "q1" -> bids(price -> price * 908 / 1000);
          case "q2" -> q2();
          case "q3" -> q3();
          case "q5" -> q5();
          case "q7" -> q7();
          case "q8" -> q8();
          case "q11" -> q11();
          case "q17" -> q17();
          default -> throw new IllegalArgumentException("unknown job " + job);
        };
    rows.to(output);
    return builder.build();
  }

  private KStream<byte[], byte[]> filter() {
    return read(ANY, "id", "amount", "sent")
        .filter((k, e) -> e.amount > 10_000)
        .map((k, e) -> row(o -> identify(o, k, e).put("sent", e.sent)));
  }

  private KStream<byte[], byte[]> count() {
    return count(read(ANY, "amount", "sent"), (k, e, old) -> counted(old, e.amount, e.sent));
  }

  /** The new key makes the grouping repartition, as groupBy does, but only two longs go with it. */
  private KStream<byte[], byte[]> countRepartitioned() {
    return count(
        read(ANY, "k", "amount", "sent")
            .map((none, e) -> KeyValue.pair(utf8(e.k), Packed.of(e.amount, e.sent))),
        (k, v, old) -> counted(old, Packed.at(v, 0), Packed.at(v, 1)));
  }

  private static byte[] counted(byte[] old, long amount, long sent) {
    return Packed.of(
        Packed.at(old, 0) + 1, Packed.at(old, 1) + amount, Math.max(Packed.at(old, 2), sent));
  }

  private <V> KStream<byte[], byte[]> count(
      KStream<byte[], V> records, Aggregator<byte[], V, byte[]> add) {
    return records
        .groupByKey()
        .aggregate(() -> Packed.of(0, 0, 0), add, aggregates())
        .toStream()
        .mapValues(
            (k, v) ->
                Json.object(
                    o ->
                        o.put("k", k)
                            .put("n", Packed.at(v, 0))
                            .put("total", Packed.at(v, 1))
                            .put("sent", Packed.at(v, 2))));
  }

  private KStream<byte[], byte[]> totals(long slideMs) {
    Windows.Result result =
        (out, start, groups) ->
            groups.forEach(
                (k, v) ->
                    out.emit(
                        null,
                        Json.object(
                            o ->
                                o.put("start", start)
                                    .put("k", k.get())
                                    .put("n", Packed.at(v, 1))
                                    .put("total", Packed.at(v, 2)))));
    var amounts = read(ANY, "amount", "ts").mapValues(e -> Packed.of(e.ts, 1, e.amount));
    return stage(amounts, "panes", () -> new Windows(WINDOW_MS, slideMs, SUM, result));
  }

  private void addStoreOfIds() {
    Duration window = Duration.ofMillis(Dedup.WINDOW_MS);
    var store = Stores.inMemoryWindowStore(Dedup.STORE, window.multipliedBy(2), window, false);
    // Each id is written once, so a cache would save nothing.
    builder.addStateStore(Stores.windowStoreBuilder(store, Serdes.Long(), Serdes.ByteArray()));
  }

  private KStream<byte[], byte[]> dedup() {
    addStoreOfIds();
    return read(ANY, "id", "amount", "ts")
        .process(Dedup::new, Dedup.STORE)
        .map((k, e) -> row(o -> identify(o, k, e)));
  }

  private KStream<byte[], byte[]> dedupRepartitioned() {
    addStoreOfIds();
    var byId =
        read(ANY, "id", "k", "amount", "ts")
            .map(
                (none, e) ->
                    KeyValue.pair(
                        Packed.of(e.id), Packed.join(Packed.of(e.ts, e.amount), utf8(e.k))))
            .process(Stage::relay);
    return regroup(byId, partitions, RegroupedDedup::new, Dedup.STORE);
  }

  private KStream<byte[], byte[]> join() {
    GlobalKTable<byte[], byte[]> regions =
        builder.globalTable(
            table,
            Materialized.<byte[], byte[]>as(Stores.inMemoryKeyValueStore("regions"))
                .withCachingDisabled());
    Event.Reader reader = new Event.Reader(ANY, "region");
    return read(ANY, "id", "amount", "sent")
        .join(
            regions,
            (k, e) -> k,
            (k, tableKey, e, match) ->
                Json.object(
                    o ->
                        identify(o, k, e)
                            .put("region", reader.read(match).region)
                            .put("sent", e.sent)))
        .selectKey((k, v) -> null);
  }

  private KStream<byte[], byte[]> bids(LongUnaryOperator convert) {
    return read(BIDS, "type", "ts", "auction", "bidder", "price", "extra")
        .map(
            (k, e) ->
                row(
                    o ->
                        o.put("auction", e.auction)
                            .put("bidder", e.bidder)
                            .put("price", convert.applyAsLong(e.price))
                            .put("ts", e.ts)
                            .put("extra", e.extra)));
  }

  private KStream<byte[], byte[]> q2() {
    return read(BIDS, "type", "auction", "price")
        .filter((k, e) -> e.auction % 123 == 0)
        .map((k, e) -> row(o -> o.put("auction", e.auction).put("price", e.price)));
  }

  private KStream<byte[], byte[]> q3() {
    Set<String> states = Set.of("OR", "ID", "CA");
    addStore(Sellers.STORE, false);
    return read(NOT_BIDS, "type", "id", "name", "city", "state", "seller", "category")
        .filter((k, e) -> e.type == Event.PERSON ? states.contains(e.state) : e.category == 10)
        .map((k, e) -> KeyValue.pair(person(e), Sellers.pack(e)))
        .repartition(Repartitioned.as("by-seller"))
        .process(Sellers::new, Sellers.STORE);
  }

  /** Each partition counts its own auctions, and sends on only those that lead. */
  private KStream<byte[], byte[]> q5() {
    Windows.Result leaders =
        (out, start, groups) -> {
          long most = groups.values().stream().mapToLong(v -> Packed.at(v, 1)).max().orElse(0);
          groups.forEach(
              (auction, v) -> {
                if (Packed.at(v, 1) < most) return;
                long id = Packed.at(auction.get(), 0);
                out.emit(EVERYTHING, Packed.of(start + WINDOW_MS - 1, most, start, id));
              });
        };
    var bids =
        read(BIDS, "type", "ts", "auction")
            .map((k, e) -> KeyValue.pair(Packed.of(e.auction), Packed.of(e.ts, 1, 0)));
    var local =
        stage(bids, "panes", () -> new Windows(WINDOW_MS, SLIDE_MS, SUM, leaders).announcing());
    return highest(local, SLIDE_MS, null, "n", "start", "auction");
  }

  /** Each partition sends on only its own highest bids. */
  private KStream<byte[], byte[]> q7() {
    Windows.Result leaders = (out, start, groups) -> groups.forEach((k, v) -> out.emit(k.get(), v));
    var bids =
        read(BIDS, "type", "ts", "auction", "bidder", "price")
            .map(
                (k, e) -> KeyValue.pair(EVERYTHING, Packed.of(e.ts, e.price, e.auction, e.bidder)));
    var local =
        stage(
            bids, "panes", () -> new Windows(WINDOW_MS, WINDOW_MS, HIGHEST, leaders).announcing());
    return highest(local, WINDOW_MS, "ts", "price", "auction", "bidder");
  }

  /** A value is a time, a bit for each type of record that was seen, and the person's name. */
  private KStream<byte[], byte[]> q8() {
    long both = 1 << Event.PERSON | 1 << Event.AUCTION;
    BinaryOperator<byte[]> merge =
        (a, b) ->
            (Packed.at(a, 1) | Packed.at(b, 1)) == Packed.at(a, 1)
                ? a
                : Packed.join(Packed.of(0, both), Packed.after(a.length > b.length ? a : b, 2));
    Windows.Result result =
        (out, start, groups) ->
            groups.forEach(
                (id, v) -> {
                  if (Packed.at(v, 1) != both) return;
                  out.emit(
                      null,
                      Json.object(
                          o ->
                              o.put("id", Packed.at(id.get(), 0))
                                  .put("name", Packed.after(v, 2))
                                  .put("start", start)));
                });
    var sightings =
        read(NOT_BIDS, "type", "ts", "id", "name", "seller")
            .map(
                (k, e) -> {
                  byte[] seen = Packed.of(e.ts, 1 << e.type);
                  if (e.type == Event.PERSON) seen = Packed.join(seen, utf8(e.name));
                  return KeyValue.pair(person(e), seen);
                })
            .process(Stage::relay);
    return regroup(sightings, partitions, () -> new Windows(WINDOW_MS, WINDOW_MS, merge, result));
  }

  private KStream<byte[], byte[]> q11() {
    var bids =
        read(BIDS, "type", "ts", "bidder")
            .map((k, e) -> KeyValue.pair(Packed.of(e.bidder), Packed.of(e.ts)))
            .process(Stage::relay);
    return regroup(bids, partitions, Sessions::new);
  }

  /** An auction's entry holds all its days, so that the input's key needs no repartition. */
  private KStream<byte[], byte[]> q17() {
    return read(BIDS, "type", "ts", "auction", "price")
        .groupByKey()
        .aggregate(
            () -> Days.NONE,
            (k, bid, days) -> Days.add(days, bid),
            aggregates())
        .toStream()
        .flatMapValues(Days::rows);
  }

  /** Gathers each window's leaders in one task, and writes the winners' named longs. */
  private KStream<byte[], byte[]> highest(
      KStream<byte[], byte[]> leaders, long windowMs, String... names) {
    Windows.Result result =
        (out, start, groups) -> {
          byte[] rows = groups.get(Bytes.wrap(EVERYTHING));
          for (int next = 0; next < Packed.count(rows); next += names.length) {
            int first = next;
            Json.Fields fields =
                o -> {
                  for (int i = 0; i < names.length; i++) {
                    if (names[i] != null) o.put(names[i], Packed.at(rows, first + i));
                  }
                };
            out.emit(null, Json.object(fields));
          }
        };
    return regroup(leaders, 1, () -> new Windows(windowMs, windowMs, HIGHEST, result));
  }

  /** Repartitions the output of an announcing stage, and runs a stage that follows it. */
  @SuppressWarnings("removal") // StreamPartitioner's one abstract method.
  private KStream<byte[], byte[]> regroup(
      KStream<byte[], byte[]> records, int tasks, Supplier<Stage> next, String... moreStores) {
    var all = Optional.of(IntStream.range(0, tasks).boxed().collect(Collectors.toSet()));
    StreamPartitioner<byte[], byte[]> partitioner =
        (topic, key, value, count) ->
            Arrays.equals(key, Stage.ANNOUNCEMENT) ? all : Optional.empty();
    var regrouped =
        records.repartition(
            Repartitioned.<byte[], byte[]>as("regrouped")
                .withNumberOfPartitions(tasks)
                .withStreamPartitioner(partitioner));
    return stage(regrouped, "groups", () -> next.get().following(partitions), moreStores);
  }

  private KStream<byte[], byte[]> stage(
      KStream<byte[], byte[]> records, String store, Supplier<Stage> stage, String... moreStores) {
    addStore(store, cached);
    var stores = Stream.concat(Stream.of(store), Stream.of(moreStores)).toArray(String[]::new);
    return records.process(() -> stage.get().storedIn(store), stores);
  }

  private void addStore(String name, boolean withCache) {
    var store =
        Stores.keyValueStoreBuilder(
            Stores.inMemoryKeyValueStore(name), Serdes.Bytes(), Serdes.ByteArray());
    builder.addStateStore(withCache ? store.withCachingEnabled() : store);
  }

  private Materialized<byte[], byte[], KeyValueStore<Bytes, byte[]>> aggregates() {
    var store = Materialized.<byte[], byte[]>as(Stores.inMemoryKeyValueStore("aggregates"));
    return cached ? store.withCachingEnabled() : store.withCachingDisabled();
  }

  private KStream<byte[], Event> read(IntPredicate types, String... fields) {
    Event.Reader reader = new Event.Reader(types, fields);
    Serde<Event> serde =
        Serdes.serdeFrom(
            (topic, event) -> {
              throw new UnsupportedOperationException("events are only read");
            },
            (topic, json) -> reader.read(json));
    KStream<byte[], Event> events = builder.stream(input, Consumed.with(Serdes.ByteArray(), serde));
    return types == ANY ? events : events.filter((k, e) -> e != null);
  }

  /** A row without a key, which the producer batches best. */
  private static KeyValue<byte[], byte[]> row(Json.Fields fields) {
    return KeyValue.pair(null, Json.object(fields));
  }

  private static Json identify(Json row, byte[] k, Event e) throws IOException {
    return row.put("id", e.id).put("k", k).put("amount", e.amount);
  }

  private static byte[] person(Event e) {
    return Packed.of(e.type == Event.PERSON ? e.id : e.seller);
  }

  static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
