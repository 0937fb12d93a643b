<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>java-tests</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>client</artifactId>
  <description>The broker, driven by ActiveMQ Classic's Jakarta client</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>6.4.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
