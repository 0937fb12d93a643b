<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>peers</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>artemis</artifactId>
  <description>ActiveMQ Artemis, speaking OpenWire</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>artemis-openwire-protocol</artifactId>
      <version>2.40.0</version>
    </dependency>
  </dependencies>
</project>
