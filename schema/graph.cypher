// The graph is an index over the records. `key` is a record's digest, since two records may share an id.
// A session is known by its id, since its trials may be visible where its own record is not.
CREATE NODE TABLE Session(id STRING PRIMARY KEY, name STRING);
CREATE NODE TABLE Trial(key STRING PRIMARY KEY, id INT64, change_description STRING, outcome STRING);
CREATE NODE TABLE Decision(key STRING PRIMARY KEY, id INT64, decision STRING, private BOOLEAN);
CREATE NODE TABLE EnvFact(name STRING PRIMARY KEY, id INT64, value STRING, category STRING);
CREATE NODE TABLE Note(key STRING PRIMARY KEY, id INT64, kind STRING, text STRING);
CREATE NODE TABLE Episode(key STRING PRIMARY KEY, id INT64, summary STRING);
CREATE NODE TABLE Component(name STRING PRIMARY KEY);
CREATE NODE TABLE Entity(name STRING PRIMARY KEY);
CREATE NODE TABLE CodeFile(path STRING PRIMARY KEY, language STRING, sha256 STRING);
CREATE REL TABLE CONTAINS(FROM Session TO Trial);
CREATE REL TABLE MODIFIES(FROM Trial TO Component);
CREATE REL TABLE MAPS_TO(FROM Component TO CodeFile);
CREATE REL TABLE LED_TO(FROM Trial TO Trial);
CREATE REL TABLE APPLIES_TO(FROM Decision TO Component);
CREATE REL TABLE DECIDED_IN(FROM Decision TO Session);
CREATE REL TABLE SUPERSEDES(FROM Decision TO Decision);
CREATE REL TABLE ABOUT(FROM Note TO Component);
CREATE REL TABLE CAME_FROM(FROM Note TO Episode);
CREATE REL TABLE TOUCHED(FROM Episode TO Component);
CREATE REL TABLE MENTIONS(FROM Episode TO Entity);
