# Helm 3's format, which Helm 4 reads too.
name: keelson
version: 0.2.0
usage: find manual changes to releases and undo them
description: Finds manual changes to Helm releases and undoes them exactly. Start with "helm keelson diff", and try an upgrade with "helm keelson plan".
command: sh $HELM_PLUGIN_DIR/scripts/helm-plugin.sh run
hooks:
  install: sh "$HELM_PLUGIN_DIR/scripts/helm-plugin.sh" install
  update: sh "$HELM_PLUGIN_DIR/scripts/helm-plugin.sh" update
