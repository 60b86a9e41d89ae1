// Reads one Avro schema from each line of stdin, and generates random values of it. For each value
// it prints the schema's line number, the binary encoding in hex, and the JSON of what Avro's own
// reader decodes from that encoding.
import module java.base;
import org.apache.avro.Conversions;
import org.apache.avro.LogicalTypes;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericFixed;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

final Random random = new Random(1);

// Prints a fixed like bytes, and a float or a double with its type.
final GenericData model = new GenericData() {
  @Override
  protected void toString(Object datum, StringBuilder text, IdentityHashMap<Object, Object> seen) {
    switch (datum) {
      case GenericFixed fixed -> super.toString(ByteBuffer.wrap(fixed.bytes()), text, seen);
      case Float number -> text.append("{\"$f\":\"" + number + "\"}");
      case Double number -> text.append("{\"$d\":\"" + number + "\"}");
      case null, default -> super.toString(datum, text, seen);
    }
  }
};

Object pickValue(Object... values) {
  return values[random.nextInt(values.length)];
}

byte[] generateBytes(int size) {
  var bytes = new byte[size];
  random.nextBytes(bytes);
  return bytes;
}

Object generateValue(Schema schema) {
  if (schema.getLogicalType() instanceof LogicalTypes.Decimal decimal) {
    var unscaled = new BigInteger(random.nextInt(decimal.getPrecision() * 3), random);
    return new BigDecimal(random.nextBoolean() ? unscaled : unscaled.negate(), decimal.getScale());
  }
  var sizes = IntStream.range(0, random.nextInt(4));
  return switch (schema.getType()) {
    case NULL -> null;
    case BOOLEAN -> random.nextBoolean();
    case INT -> pickValue(0, -1, Integer.MIN_VALUE, Integer.MAX_VALUE, random.nextInt());
    case LONG -> pickValue(0L, Long.MIN_VALUE, Long.MAX_VALUE, random.nextLong() >> random.nextInt(64));
    case FLOAT -> pickValue(0.1f, Float.NaN, Float.MAX_VALUE, Float.intBitsToFloat(random.nextInt()));
    case DOUBLE -> pickValue(1.0, Double.NEGATIVE_INFINITY, Double.longBitsToDouble(random.nextLong()));
    case STRING -> pickValue("", "a\"\\/\n\0", "é错😀", "x".repeat(200));
    case BYTES -> ByteBuffer.wrap(generateBytes(random.nextInt(9)));
    case FIXED -> new GenericData.Fixed(schema, generateBytes(schema.getFixedSize()));
    case ENUM -> new GenericData.EnumSymbol(schema, pickValue(schema.getEnumSymbols().toArray()));
    case UNION -> generateValue((Schema) pickValue(schema.getTypes().toArray()));
    case ARRAY -> sizes.mapToObj(_ -> generateValue(schema.getElementType())).toList();
    case MAP -> {
      var map = new HashMap<String, Object>();
      sizes.forEach(index -> map.put("k\"" + index, generateValue(schema.getValueType())));
      yield map;
    }
    case RECORD -> {
      var record = new GenericData.Record(schema);
      schema.getFields().forEach(field -> record.put(field.pos(), generateValue(field.schema())));
      yield record;
    }
  };
}

void main() throws IOException {
  model.addLogicalTypeConversion(new Conversions.DecimalConversion());
  var lines = new String(System.in.readAllBytes(), StandardCharsets.UTF_8).lines().toList();
  var output = new PrintStream(System.out, false, StandardCharsets.UTF_8);
  for (int index = 0; index < lines.size() * 20; ++index) {
    var schema = new Schema.Parser().parse(lines.get(index / 20));
    var bytes = new ByteArrayOutputStream();
    // The blocking encoder writes negative counts, with the size of each block.
    var encoder = random.nextBoolean()
        ? EncoderFactory.get().binaryEncoder(bytes, null)
        : EncoderFactory.get().blockingBinaryEncoder(bytes, null);
    new GenericDatumWriter<>(schema, model).write(generateValue(schema), encoder);
    encoder.flush();
    var decoder = DecoderFactory.get().binaryDecoder(bytes.toByteArray(), null);
    var decoded = new GenericDatumReader<>(schema, schema, model).read(null, decoder);
    var hex = HexFormat.of().formatHex(bytes.toByteArray());
    output.println(index / 20 + 1 + " " + hex + " " + model.toString(decoded));
  }
  output.flush();
}
