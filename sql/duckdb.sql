-- Gives DuckDB the tables of every recording under the current folder, as job=NAME/host=NAME/tracer=N.
CREATE OR REPLACE TEMPORARY MACRO fleet(name) AS TABLE
FROM read_parquet('job=*/host=*/tracer=*/' || name || '/*.parquet',
                  hive_partitioning = true, hive_types_autocast = false, union_by_name = true);

CREATE OR REPLACE TEMPORARY VIEW events AS FROM fleet('events');
CREATE OR REPLACE TEMPORARY VIEW estimates AS FROM fleet('estimates');
CREATE OR REPLACE TEMPORARY VIEW processes AS FROM fleet('processes');
CREATE OR REPLACE TEMPORARY VIEW ops AS FROM fleet('ops');
CREATE OR REPLACE TEMPORARY VIEW traffic AS FROM fleet('traffic');
CREATE OR REPLACE TEMPORARY VIEW gaps AS FROM fleet('gaps');
CREATE OR REPLACE TEMPORARY VIEW losses AS FROM fleet('losses');
