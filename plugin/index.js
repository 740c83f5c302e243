// Where Pulumi's Node host starts the plugin, for `pulumi package`.
require("../dist/plugin/main");
