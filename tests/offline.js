// No test may look for Google credentials or a metadata server.
process.env.METADATA_SERVER_DETECTION = "none";
process.env.CLOUDSDK_CORE_CHECK_GCE_METADATA = "false";
// Google's emulators and ActiveMQ live for seconds here, and Java's optimising compiler would cost more than it saves.
process.env.JAVA_TOOL_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
// Annotations would land among what a test reads from standard error.
delete process.env.GITHUB_ACTIONS;
