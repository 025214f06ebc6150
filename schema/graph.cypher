// The graph is an index over the records. `key` is a record's digest, since two records may share an id.
CREATE NODE TABLE Session(key STRING PRIMARY KEY, id INT64, name STRING, description STRING, status STRING, resolution STRING, started_at STRING);
CREATE NODE TABLE Trial(key STRING PRIMARY KEY, id INT64, change_description STRING, outcome STRING, error_summary STRING, key_learning STRING, created_at STRING);
CREATE NODE TABLE Decision(key STRING PRIMARY KEY, id INT64, decision STRING, rationale STRING, created_at STRING);
CREATE NODE TABLE EnvFact(key STRING PRIMARY KEY, id INT64, value STRING, category STRING);
CREATE NODE TABLE Component(name STRING PRIMARY KEY, type STRING);
CREATE NODE TABLE CodeFile(path STRING PRIMARY KEY, language STRING, sha256 STRING);
CREATE REL TABLE CONTAINS(FROM Session TO Trial);
CREATE REL TABLE MODIFIES(FROM Trial TO Component);
CREATE REL TABLE MAPS_TO(FROM Component TO CodeFile);
CREATE REL TABLE LED_TO(FROM Trial TO Trial);
CREATE REL TABLE APPLIES_TO(FROM Decision TO Component);
CREATE REL TABLE DECIDED_IN(FROM Decision TO Session);
CREATE REL TABLE SUPERSEDES(FROM Decision TO Decision);
