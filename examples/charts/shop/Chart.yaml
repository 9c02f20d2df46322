apiVersion: v2
name: shop
description: A small web shop, used by Keelson's demo
version: 1.0.0
appVersion: "1.27"
