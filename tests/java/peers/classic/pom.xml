<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>peers</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>classic</artifactId>
  <description>ActiveMQ Classic's broker and its Jakarta client</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-kahadb-store</artifactId>
      <version>6.3.3</version>
    </dependency>
  </dependencies>
</project>
