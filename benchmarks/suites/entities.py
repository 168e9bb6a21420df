"""Record linkage: learn the weights, score the pairs, join them into entities, write the rows."""

from harness import Benchmark

THRESHOLD = 0.9


def with_splink(source, target, block, compare, certain, training):
    """As in Splink's tutorial, with dprep's levels. It needs rules for the prior and for EM."""
    import duckdb
    import splink.comparison_library as cl
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    methods = {
        "exact": cl.ExactMatch,
        "jaro_winkler": lambda name: cl.JaroWinklerAtThresholds(name, [0.94, 0.88, 0.8]),
        "levenshtein": lambda name: cl.LevenshteinAtThresholds(name, [1, 2]),
    }
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        blocking_rules_to_generate_predictions=[block_on(*rule) for rule in block],
        comparisons=[methods[method](name) for name, method in compare.items()],
        retain_matching_columns=False,
    )
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    connection.read_parquet(f"{source}/*.parquet").to_table("records")
    linker = Linker(DuckDBAPI(connection).register("records"), settings, log_level="ERROR")
    rules = [block_on(*rule) for rule in certain]
    linker.training.estimate_probability_two_random_records_match(rules, recall=0.9)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for rule in training:
        linker.training.estimate_parameters_using_expectation_maximisation(
            block_on(*rule), estimate_without_term_frequencies=True
        )
    pairs = linker.inference.predict(threshold_match_probability=THRESHOLD)
    entities = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, THRESHOLD)
    rows = entities.as_duckdbpyrelation().select("* exclude (cluster_id), cluster_id as entity")
    rows.order("id").write_parquet(f"{target}/part.parquet")


BLOCK = [["phone"], ["given", "surname"], ["born", "town"], ["postcode", "surname"], ["street"]]
COMPARE = {
    "given": "jaro_winkler",
    "surname": "jaro_winkler",
    "born": "levenshtein",
    "street": "levenshtein",
    "postcode": "levenshtein",
    "town": "exact",
    "phone": "levenshtein",
}
LOOSE = [["phone"], ["given", "surname"], ["born"], ["postcode"]]
CERTAIN = [["phone"], ["given", "surname", "born"]]
TRAINING = [["phone"], ["given", "surname"]]


class LinkPeople(Benchmark):
    """Linking people by five tight rules."""

    table, rows = "people", 1_000_000
    dprep = ({"link_entities": {"block": BLOCK, "compare": COMPARE}},)

    def splink(source, target):
        with_splink(source, target, BLOCK, COMPARE, CERTAIN, TRAINING)


class LinkPeopleLoosely(Benchmark):
    """Linking people by loose rules, which find tens of pairs a row."""

    table, rows = "people", 1_000_000
    dprep = ({"link_entities": {"block": LOOSE, "compare": COMPARE}},)

    def splink(source, target):
        with_splink(source, target, LOOSE, COMPARE, CERTAIN, TRAINING)
