import * as pulumi from "@pulumi/pulumi";
import { MessagingProvider } from "./provider";

void pulumi.provider.main(new MessagingProvider(), process.argv.slice(2));
