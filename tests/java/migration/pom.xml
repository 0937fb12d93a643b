<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>towline</groupId>
    <artifactId>java-tests</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>migration</artifactId>
  <description>The migration guide, followed from a running ActiveMQ Classic</description>

  <dependencies>
    <!-- For its broker fixture. -->
    <dependency>
      <groupId>towline</groupId>
      <artifactId>client</artifactId>
      <version>${project.version}</version>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-kahadb-store</artifactId>
      <version>6.3.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto</argLine>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
