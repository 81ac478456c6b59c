"""Random column types, and random values of them as Spark SQL."""

from random import Random

from pyspark.sql import types

SCALAR_TYPES = [
    *["BOOLEAN", "INT", "BIGINT", "FLOAT", "DOUBLE", "STRING", "BINARY", "DATE", "TIMESTAMP", "TIMESTAMP_NTZ"],
    *["DECIMAL(7,2)", "DECIMAL(16,4)", "DECIMAL(34,10)"],
]
NESTED_TYPES = [
    "ARRAY<INT>",
    "MAP<STRING, BIGINT>",
    "STRUCT<a: INT, b: STRING>",
    "STRUCT<a: FLOAT, inner: STRUCT<c: DATE, d: ARRAY<STRING>>>",
    "ARRAY<STRUCT<a: INT, b: DECIMAL(9,3)>>",
]
TEXTS = ["", "a", "b", "null", "a b", "x/y=z", "50%", "é+ü", "😀", "～", "a long text that outgrows truncated bounds"]
FLOATS = ["0.0", "-0.0", "NaN", "Infinity", "-Infinity", "3.4", "1e-30", "-2.5", "1e30"]
DATES = ["1969-12-31", "1970-01-01", "2024-02-29", "2024-03-01", "2025-12-31", "1912-06-23"]
VARIANTS = ["1", '"a"', "null", "[1, 2.5, null]", '{"a": 1, "b": "x"}', '{"a": "y", "c": {"d": [true]}}', '{"a": 300}']
NULL_SHARE = 0.15


def random_type(random: Random, *, variant: bool) -> str:
    return random.choice(SCALAR_TYPES + NESTED_TYPES + (["VARIANT"] if variant else []))


def random_value(random: Random, kind: types.DataType) -> str:
    value = "NULL" if random.random() < NULL_SHARE else _present_value(random, kind)
    return f"CAST({value} AS {kind.simpleString()})"


def _present_value(random: Random, kind: types.DataType) -> str:
    match kind:
        case types.BooleanType():
            return random.choice(["true", "false"])
        case types.IntegerType():
            return _integer(random, 31)
        case types.LongType():
            return _integer(random, 63)
        case types.FloatType() | types.DoubleType():
            return f"'{random.choice(FLOATS)}'"
        case types.DecimalType():
            limit = 10 ** random.choice([2, kind.precision]) - 1
            return f"'{random.randint(-limit, limit)}e-{kind.scale}'"
        case types.StringType():
            return f"'{random.choice(TEXTS)}'"
        case types.BinaryType():
            return f"X'{random.randbytes(random.randrange(5)).hex()}'"
        case types.DateType():
            return f"'{random.choice(DATES)}'"
        case types.TimestampType() | types.TimestampNTZType():
            return f"'{random.choice(DATES)} {random.choice(['00:00:00', '23:59:59.999999', '12:30:01.000250'])}'"
        case types.VariantType():
            return f"parse_json('{random.choice(VARIANTS)}')"
        case types.ArrayType():
            return f"array({', '.join(random_value(random, kind.elementType) for _ in range(random.randrange(4)))})"
        case types.MapType():
            keys = random.sample(TEXTS, random.randrange(3))
            return "map(" + ", ".join(f"'{key}', {random_value(random, kind.valueType)}" for key in keys) + ")"
        case types.StructType():
            return f"struct({', '.join(random_value(random, field.dataType) for field in kind)})"
    raise ValueError(f"No random values of type {kind}")


def _integer(random: Random, bits: int) -> str:
    lowest, highest = -(2**bits), 2**bits - 1
    return f"'{random.choice([lowest, highest, random.randint(lowest, highest), random.randint(-3, 3)])}'"
