-- Gives Spark the tables of every recording under ${fleet}, as job=NAME/host=NAME/tracer=N.
SET spark.sql.sources.partitionColumnTypeInference.enabled = false;
SET spark.sql.parquet.mergeSchema = true;

CREATE OR REPLACE TEMPORARY VIEW events USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/events');
CREATE OR REPLACE TEMPORARY VIEW estimates USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/estimates');
CREATE OR REPLACE TEMPORARY VIEW processes USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/processes');
CREATE OR REPLACE TEMPORARY VIEW ops USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/ops');
CREATE OR REPLACE TEMPORARY VIEW traffic USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/traffic');
CREATE OR REPLACE TEMPORARY VIEW gaps USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/gaps');
CREATE OR REPLACE TEMPORARY VIEW losses USING parquet OPTIONS (basePath '${fleet}', path '${fleet}/job=*/host=*/tracer=*/losses');
